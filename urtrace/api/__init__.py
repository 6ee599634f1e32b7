"""What the API looks like: its header, read into a model, and the overlay that completes it."""
