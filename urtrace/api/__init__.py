"""The APIs: how each is found and injected, the model of its header, and its overlay."""
