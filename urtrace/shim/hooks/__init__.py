"""Hooks: the C that a wrapper runs around its call, made from the overlay's effects.

The shim decides only what cannot wait for the checker. The headers in native/ declare what is
called here.
"""
