"""The combinatorial search of Roberts, McKenna and Ricketts."""

import posetk
from posetk_combinatorial.searcher import CombinatorialSearcher


@posetk.hookimpl
def register_searchers() -> list[type[posetk.Searcher]]:
    return [CombinatorialSearcher]
