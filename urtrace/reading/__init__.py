"""Questions that a person asks of a saved trace."""
