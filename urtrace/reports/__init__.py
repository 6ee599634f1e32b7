"""Reports: the console's, the files, and the lines of the call log."""
