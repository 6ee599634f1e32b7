"""The names of UR's libraries."""

LIBRARY_PREFIX = "libur_"
