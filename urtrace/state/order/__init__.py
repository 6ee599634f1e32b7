"""Order: which commands may still be running, and which come before which."""
