"""`posetk search`."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from posetk.cli import options
from posetk.cli.reports import Report
from posetk.errors import ConfigError, PhotoError

if TYPE_CHECKING:
    from posetk.result import Result
    from posetk.search.index import Match
    from posetk.structures.person import Person


def search(
    results_paths: Annotated[
        list[Path], Argument(metavar="RESULTS...", exists=True, help="The results files to search.")
    ],
    query_path: Annotated[Path, Option("--query", metavar="IMAGE", help="An image of the pose.")],
    top: Annotated[int, Option("--top", metavar="K", min=1, help="The number of matches.")] = 10,
    mirror: Annotated[bool, Option("--mirror", help="Also match the mirror image.")] = False,
    joints: Annotated[
        str | None, Option("--joints", metavar="NAME,...", help="Compare only these joints.")
    ] = None,
    one_per_track: Annotated[
        bool, Option("--one-per-track", help="In video, keep only each track's nearest frame.")
    ] = False,
    report_path: Report = None,
    person_index: Annotated[
        int | None,
        Option("--person", metavar="INDEX", min=0, help="Which person of the query, from 0."),
    ] = None,
    box: options.Box = None,
    config: Annotated[
        str,
        Option("--config", metavar="CONFIG", help="The config that estimates the query's pose."),
    ] = "default",
    overrides: options.Set = None,
    person_height: options.PersonHeight = None,
    use_cache: Annotated[
        bool, Option("--cache/--no-cache", help="Store each file's index, and reuse it.")
    ] = True,
    plugins: options.Plugin = None,
) -> None:
    """Find the people in stored results whose pose is nearest to a query's."""
    from posetk.pipeline import load
    from posetk.runtime.progress import console
    from posetk.search.index import PoseIndex

    pipeline = load(config, overrides or (), plugins or ())
    try:
        query = pipeline(query_path, person_height=person_height, box=options.parse_box(box))
    except PhotoError as error:
        raise PhotoError(f"--query {query_path}: {error}") from None
    person = _select_person(query, person_index)
    joint_names = None if joints is None else _parse_joint_names(joints, pipeline.skeleton.joints)

    index = PoseIndex.from_files(results_paths, cache=use_cache)
    matches = index.search(
        person,
        top,
        mirror=mirror,
        joints=joint_names,
        one_per_track=one_per_track,
        skeleton=pipeline.skeleton,
    )
    if absent_names := [name for name in joint_names or () if name not in person.joints]:
        console.print(f"Not found in the query, so not compared: {', '.join(absent_names)}")
    if not matches:
        console.print(f"No match among the {len(index)} people in the results")
    elif sys.stdout.isatty():
        _print_matches(f"Nearest to {query_path}, of {len(index):,} people", matches)
    else:
        print("\n".join(json.dumps(match.to_dict()) for match in matches))

    if report_path is not None:
        from posetk.search.gallery import write_gallery

        write_gallery(
            report_path, query_path, person, matches, joints=joint_names, skeleton=pipeline.skeleton
        )


def _select_person(query: Result, person_index: int | None) -> Person:
    from posetk.runtime.progress import console

    count = len(query.people)
    if count == 0:
        raise PhotoError(f"--query {query.image}: nobody was found. Locate the person with --box.")
    if person_index is None and count > 1:
        console.print(
            f"The query has {count} people; using the first. Select with --person or --box."
        )
    if (person_index or 0) >= count:
        raise ConfigError(
            f"--person must be < {count}, the query's number of people, got {person_index}"
        )
    return query.people[person_index or 0]


def _parse_joint_names(text: str, skeleton_joints: Sequence[str]) -> Sequence[str]:
    from posetk.datasets.joints import canonicalize_joint_names

    return canonicalize_joint_names(filter(None, map(str.strip, text.split(","))), skeleton_joints)


def _print_matches(title: str, matches: Sequence[Match]) -> None:
    from posetk.cli.tables import print_table

    records = [match.to_dict() | {"distance": f"{match.distance:.4f}"} for match in matches]
    columns = ["distance", "image", "frame", "time", "person", "track_id", "mirrored"]
    columns = [name for name in columns if any(name in record for record in records)]
    print_table(title, columns, [[record.get(name) for name in columns] for record in records])
