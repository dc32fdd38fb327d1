"""Defaults that the command line shows too, and so kept apart from anything that loads numpy."""

CACHE_MB = 1000
SEARCH_ROWS = 12_000
