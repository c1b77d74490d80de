"""An SQLite store of the results of configs."""

import sqlite3
import weakref
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from posetk.errors import DataError

_LOCK_TIMEOUT_SECONDS = 60


class CachedResult(NamedTuple):
    """A result as a JSON line, and the time that it took."""

    line: str
    seconds: float


def get_cache_path() -> Path:
    """Return the path of the user's result cache."""
    return user_cache_path("posetk") / "results.sqlite"


class ResultCache:
    """Results by key. Without a `path` the store is a temporary file, so memory stays flat."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        try:
            if path is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path or "", _LOCK_TIMEOUT_SECONDS, isolation_level=None
            )
        except (OSError, sqlite3.Error) as error:
            raise self._describe_error(error) from None
        weakref.finalize(self, self._connection.close)
        self._execute("pragma synchronous = off")
        self._execute(
            "create table if not exists results (key text primary key, line text, seconds real)"
        )

    def get_result(self, key: str) -> CachedResult | None:
        """Return the result stored under `key`, if any."""
        row = self._execute("select line, seconds from results where key = ?", key)
        return CachedResult(*row) if row else None

    def store_result(self, key: str, line: str, seconds: float) -> None:
        """Store a result under `key`, replacing any other."""
        self._execute("replace into results values (?, ?, ?)", key, line, seconds)

    def _execute(self, statement: str, *parameters: object) -> tuple[str, float] | None:
        try:
            return self._connection.execute(statement, parameters).fetchone()
        except sqlite3.Error as error:
            raise self._describe_error(error) from None

    def _describe_error(self, error: Exception) -> DataError:
        if self._path is None:
            return DataError(f"the results cannot be stored in a temporary file: {error}")
        return DataError(
            f"the cache {self._path} cannot be used: {error}. Delete it, or pass --no-cache."
        )
