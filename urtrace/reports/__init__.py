"""What a person or a program reads: the call log, the console report and report files."""
