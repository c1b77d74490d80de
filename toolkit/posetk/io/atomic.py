"""Atomic file replacement."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block raises no exception.

    Otherwise `path` is unchanged and the temporary file is deleted. The temporary file is hidden,
    and has the suffix of `path`. If `path` is a symbolic link, its target is replaced. A device or
    a pipe cannot be replaced, so it is yielded itself.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    temporary_path = target.with_name(f".{os.urandom(6).hex()}.part{path.suffix}")
    try:
        yield temporary_path
        if target.exists():
            temporary_path.chmod(target.stat().st_mode)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
