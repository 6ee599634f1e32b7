"""File handling: paths, and output files that are replaced whole."""
