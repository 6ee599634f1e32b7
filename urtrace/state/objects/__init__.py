"""Objects: what handles name, who holds them, and the code of programs."""
