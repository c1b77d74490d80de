"""Generates a new plugin package, for `posetk plugins new`."""
