"""Commands that lack a dependency."""
