"""The state: what the program holds, as its calls have left it. Only this package mutates."""
