"""Stores each results file's blocks in the user's cache directory, and memory-maps them."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from platformdirs import user_cache_path

from posetk.runtime.progress import console, track_progress
from posetk.search.blocks import PoseBlock, build_blocks

_FORMAT_VERSION = 1
_MANIFEST_NAME = "manifest.json"
_ARRAY_NAMES = ("joints", "pair_codes", "people", "locations")


def load_blocks(results_path: Path, use_cache: bool = True) -> list[PoseBlock]:
    """Return the blocks of a results file, from the cache unless the file has changed.

    An entry that is damaged is rebuilt. A pipe is never cached.
    """
    if not (use_cache and (results_path.is_file() or results_path.is_dir())):
        return list(_index_file(results_path))
    entry = user_cache_path("posetk") / "search" / _compute_entry_name(results_path)
    with suppress(OSError, ValueError, KeyError, TypeError, EOFError):
        return _read_entry(entry)
    try:
        _write_entry(entry, results_path)
        return _read_entry(entry)
    except OSError as error:
        console.print(f"the index of {results_path} cannot be cached: {error}")
        return list(_index_file(results_path))


def _index_file(results_path: Path) -> Iterator[PoseBlock]:
    # A query on a cached index needs none of the readers.
    from posetk.formats.reading import read_results

    return build_blocks(track_progress(read_results(results_path), f"Indexing {results_path.name}"))


def _compute_entry_name(results_path: Path) -> str:
    """Return `PATH_HASH-STATE_HASH`; the second part changes whenever the results do."""
    files = sorted(results_path.rglob("*.json")) if results_path.is_dir() else [results_path]
    state_hash = hashlib.sha256(str(_FORMAT_VERSION).encode())
    for file in files:
        status = file.stat()
        state = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        state_hash.update(repr(state).encode())
    path_hash = hashlib.sha256(os.fsencode(results_path.resolve()))
    return f"{path_hash.hexdigest()[:20]}-{state_hash.hexdigest()[:20]}"


def _read_entry(entry: Path) -> list[PoseBlock]:
    manifest = json.loads((entry / _MANIFEST_NAME).read_bytes())
    return [
        PoseBlock(
            tuple(header["joint_names"]),
            header["sides"],
            *(np.asarray(np.load(entry / f"{index}.{name}.npy", "r")) for name in _ARRAY_NAMES),
        )
        for index, header in enumerate(manifest["blocks"])
    ]


def _write_entry(entry: Path, results_path: Path) -> None:
    """Build the entry under a temporary name, so that a reader sees all of it or none."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(entry, ignore_errors=True)
    with TemporaryDirectory(prefix=".", dir=entry.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, entry.name)
        staging_directory.mkdir()
        headers = []
        for index, block in enumerate(_index_file(results_path)):
            headers.append({"joint_names": block.joint_names, "sides": block.sides})
            for name in _ARRAY_NAMES:
                np.save(staging_directory / f"{index}.{name}.npy", getattr(block, name))
        manifest = {"results_path": str(results_path.resolve()), "blocks": headers}
        (staging_directory / _MANIFEST_NAME).write_text(json.dumps(manifest), "ascii")
        # The rename fails if a concurrent search has just stored the same entry.
        with suppress(OSError):
            staging_directory.rename(entry)
    _delete_stale_entries(entry.parent)


def _delete_stale_entries(cache_directory: Path) -> None:
    """Delete the entries of results that have changed or no longer exist."""
    for manifest_path in cache_directory.glob(f"*/{_MANIFEST_NAME}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            results_path = Path(json.loads(manifest_path.read_bytes())["results_path"])
            entry = manifest_path.parent
            if not results_path.exists() or entry.name != _compute_entry_name(results_path):
                shutil.rmtree(entry)
