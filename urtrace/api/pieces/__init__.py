"""The API by which an allocator announces the pieces that it cuts from its blocks."""
