"""The built-in rules, one to a file. They are discovered, so there is no list to edit."""
