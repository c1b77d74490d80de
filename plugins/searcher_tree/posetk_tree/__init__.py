"""Pictorial-structures inference."""

import posetk
from posetk_tree.searcher import TreeSearcher


@posetk.hookimpl
def register_searchers() -> list[type[posetk.Searcher]]:
    """Register `tree`."""
    return [TreeSearcher]
