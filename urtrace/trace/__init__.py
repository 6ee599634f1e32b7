"""Records, the calls they make up, the live log and saved traces."""
