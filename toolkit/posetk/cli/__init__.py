"""The `posetk` command."""

from posetk.cli.app import main

__all__ = ["main"]
