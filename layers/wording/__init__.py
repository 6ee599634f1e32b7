"""Message fragments shared by rules."""
