"""What a call means, in terms that name no function of the API."""
