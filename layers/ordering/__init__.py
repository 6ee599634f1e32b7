"""Missing synchronization: between commands, between work-items, and with the host."""
