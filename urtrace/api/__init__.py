"""APIs as data: each one's header read into a model, and the overlay that completes it."""
