"""Arguments that the specification forbids."""
