"""Looks in the data for leaks that a schema cannot show. docs/time.md gives each check's method and limits."""
