"""What a program never gave back."""
