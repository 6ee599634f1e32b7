"""Effects: what a call means, in words that name nothing of any one API."""
