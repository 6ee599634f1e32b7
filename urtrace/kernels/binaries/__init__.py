"""Binaries: what a compiler or a driver has made of a program, and the code that is left in it."""
