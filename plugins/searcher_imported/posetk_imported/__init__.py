"""A searcher that reads another system's poses, so that postprocessors can work on them."""

import posetk
from posetk_imported.searcher import ImportedSearcher


@posetk.hookimpl
def register_searchers() -> list[type[posetk.Searcher]]:
    return [ImportedSearcher]
