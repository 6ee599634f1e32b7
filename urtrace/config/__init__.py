"""Configuration: profiles, urtrace.yaml, suppressions and log filters."""
