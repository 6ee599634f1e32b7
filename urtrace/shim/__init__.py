"""The shim: generating, building and caching the library that records a program's calls."""
