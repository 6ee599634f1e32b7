"""Uses of memory that nothing has written."""
