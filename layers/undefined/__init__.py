"""What a kernel's language leaves undefined, and a CPU forgives."""
