"""The precision and speed of pose search."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from common import ASTRONAUT_PATH, BenchmarkSettings, format_markdown_table
from scoring import System
from timing import USAGE_COLUMNS, measure_command, measure_seconds

import posetk
from posetk.datasets import read_dataset
from posetk.search import PoseIndex
from posetk.structures.person import STANDARD_JOINT_NAMES
from posetk.typing import FloatArray, IntArray

_LIMB_JOINTS = STANDARD_JOINT_NAMES[2:14]
_MATCH_COUNT = 10
_RELEVANT_COUNT = 50
_QUERY_COUNT = 11
_PERSON_COUNT = 1_000_000
_PEOPLE_PER_IMAGE = 4
_JITTER_PIXELS = 4


def measure_precision(settings: BenchmarkSettings) -> str:
    """Return the precision at 10 with each LSP test image as the query.

    A match is relevant if its image is among the query's 50 nearest by the labeled limb joints.
    A query in which nobody is found has no relevant match.
    """
    examples = settings.read_dataset("LSP").examples
    labels = np.array([example.people[0].get_points(_LIMB_JOINTS) for example in examples])
    relevant_indices = _rank_by_plain_distance(labels)[:, :_RELEVANT_COUNT]
    rows = [["results of", "plain distance", "`posetk search`"]]
    for config in ("default", "accurate"):
        results = list(System(config).create_source(settings, "LSP").iter_results())
        precisions = []
        for matches in (_search_by_plain_distance(results), _search_with_index(results)):
            hit_counts = [
                np.isin(m, r).sum() for m, r in zip(matches, relevant_indices, strict=True)
            ]
            precisions.append(f"{100 * np.mean(hit_counts) / _MATCH_COUNT:.1f}")
        rows.append([f"`{config}`", *precisions])
    return format_markdown_table(rows)


def _rank_by_plain_distance(poses: FloatArray) -> IntArray:
    """Sort the other (N, J, 2) poses by their mean joint distance, after normalizing each."""
    poses = poses - poses.mean(1, keepdims=True)
    poses /= np.sqrt((poses**2).sum(2).mean(1))[:, None, None]
    distances = np.array([np.linalg.norm(poses - pose, axis=2).mean(1) for pose in poses])
    np.fill_diagonal(distances, np.nan)
    return distances.argsort(1)


def _search_by_plain_distance(results: Sequence[posetk.Result]) -> list[list[int]]:
    """Use each image's first person, with any absent joint at the mean of the others."""
    poses = np.full((len(results), len(_LIMB_JOINTS), 2), np.nan)
    for pose, result in zip(poses, results, strict=True):
        if result.people:
            joints = result.people[0].to_array(_LIMB_JOINTS)[:, :2]
            pose[:] = np.where(np.isnan(joints), np.nanmean(joints, 0), joints)
    ranking = _rank_by_plain_distance(poses)[:, :_MATCH_COUNT].tolist()
    return [row if result.people else [] for row, result in zip(ranking, results, strict=True)]


def _search_with_index(results: Sequence[posetk.Result]) -> list[list[int]]:
    index = PoseIndex.from_results(results)
    image_indices = {result.image: image_index for image_index, result in enumerate(results)}
    rankings = []
    for query in results:
        matches = index.search(query, _MATCH_COUNT + len(query.people)) if query.people else []
        others = [image_indices[match.image] for match in matches if match.image != query.image]
        rankings.append(list(set(others[:_MATCH_COUNT])))
    return rankings


def measure_speed(settings: BenchmarkSettings) -> str:
    """Return the time and memory of indexing and searching jittered LSP training poses."""
    person_count = settings.limit_count(_PERSON_COUNT)
    with TemporaryDirectory() as name, patch.dict(os.environ, XDG_CACHE_HOME=name):
        results_path = Path(name, "results.jsonl")
        _write_results(results_path, settings.data_directory, person_count)
        search_arguments = ("search", results_path, "--query", ASTRONAUT_PATH)
        usages = {
            "`search`, building the index": measure_command(*search_arguments),
            "`search`, indexed": measure_command(*search_arguments, repeat_count=5),
            "`run default` on the query alone": measure_command(
                "run", "default", ASTRONAUT_PATH, repeat_count=5
            ),
        }
        rows = [[label, *usage.format_cells()] for label, usage in usages.items()]

        index = PoseIndex.from_files(results_path)
        query = next(posetk.read_results(results_path))
        calls: dict[str, Callable[[], object]] = {
            "`PoseIndex.from_files`, indexed": lambda: PoseIndex.from_files(results_path),
            "`PoseIndex.search`": lambda: index.search(query),
            "`PoseIndex.search`, `mirror=True`": lambda: index.search(query, mirror=True),
        }
        rows += [
            [label, f"{measure_seconds(call, _QUERY_COUNT):.3f}", "", ""]
            for label, call in calls.items()
        ]
    return format_markdown_table([[f"{person_count:,} people", *USAGE_COLUMNS], *rows])


def _write_results(path: Path, data_directory: Path, person_count: int) -> None:
    examples = read_dataset(data_directory / "lsp", "trainval").examples
    names = STANDARD_JOINT_NAMES[:14]
    poses = np.array([example.people[0].get_points(names) for example in examples])
    rng = np.random.default_rng(0)
    shape = (_PEOPLE_PER_IMAGE, len(names))
    joint_format = '{"x": %.1f, "y": %.1f, "confidence": %.3f, "visibility": %.3f}'
    person_format = '{"joints": {' + ", ".join(f'"{n}": {joint_format}' for n in names) + "}}"
    line_format = '{"image": %s, "people": [' + ", ".join([person_format] * shape[0]) + "]}\n"
    with path.open("w") as file:
        for image_index in range(person_count // _PEOPLE_PER_IMAGE):
            positions = rng.choice(poses, shape[0]) + rng.normal(0, _JITTER_PIXELS, (*shape, 2))
            values = np.concatenate([positions, rng.beta(6, 1, (*shape, 2))], axis=2)
            file.write(line_format % (json.dumps(f"{image_index}.jpg"), *values.ravel().tolist()))
