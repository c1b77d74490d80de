"""PoseIndex: exact nearest-neighbor search over the people in results."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from posetk.errors import ConfigError, DataError
from posetk.evaluation.skeletons import load_skeleton
from posetk.result import Result
from posetk.search.blocks import PoseBlock, build_blocks
from posetk.search.cache import load_blocks
from posetk.search.nearest import DISTANCE_DECIMALS, Neighbor, find_nearest
from posetk.search.query import (
    MIN_JOINT_COUNT,
    PoseQuery,
    get_image_side_names,
    validate_joint_names,
)
from posetk.structures.person import Joint, Person
from posetk.structures.pose import Skeleton

_COUNT_GROWTH_FACTOR = 16


@dataclass(frozen=True)
class Match:
    """A person whose pose is near the query's."""

    image: str | None
    """The record's `image`."""
    frame: int | None
    """The record's `frame`, for video."""
    time: float | None
    """The record's `time` in seconds, for video."""
    person: int
    """The index in the record's `people`."""
    track_id: int | None
    """The person's `track_id`, for tracked video."""
    distance: float
    """The mean joint error, in units of the query's RMS radius."""
    mirrored: bool
    """Whether the person matched the query's mirror image."""
    results_path: Path | None
    """The file that has the record."""
    joints: dict[str, Joint] = field(repr=False)
    """The person's joints, to 1/64,000 of the pose's extent."""

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object that `posetk search` writes."""
        members = {
            "image": self.image,
            "frame": self.frame,
            "time": self.time,
            "person": self.person,
            "track_id": self.track_id,
            "distance": self.distance,
            "mirrored": self.mirrored or None,
            "results": self.results_path and str(self.results_path),
        }
        return {name: value for name, value in members.items() if value is not None}


class PoseIndex:
    """The people in some results, ready for searching. Threads may share an index.

    Create one with `from_files` or `from_results`. `len(index)` is the number of people.
    """

    def __init__(self, blocks: Sequence[PoseBlock], results_paths: Sequence[Path | None]) -> None:
        self._blocks = blocks
        self._results_paths = results_paths
        self._joint_names = {name for block in blocks for name in block.joint_names}

    @classmethod
    def from_files(
        cls, paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], *, cache: bool = True
    ) -> "PoseIndex":
        """Index one or several results files, in any format that `read_results` reads.

        Args:
            paths: The files. A file that is named twice is indexed once.
            cache: Store each file's index in the user's cache directory, and reuse it until the
                file changes.
        """
        unique_paths: dict[str, Path] = {}
        for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
            unique_paths.setdefault(os.path.realpath(path), Path(path))
        blocks: list[PoseBlock] = []
        results_paths: list[Path] = []
        for results_path in unique_paths.values():
            file_blocks = load_blocks(results_path, cache)
            blocks += file_blocks
            results_paths += [results_path] * len(file_blocks)
        return cls(blocks, results_paths)

    @classmethod
    def from_results(cls, results: Iterable[Result]) -> "PoseIndex":
        """Index results in memory, such as those of `Pipeline.process_video`."""
        blocks = list(build_blocks(results))
        return cls(blocks, [None] * len(blocks))

    def __len__(self) -> int:
        return sum(map(len, self._blocks))

    def search(
        self,
        query: Result | Person,
        top: int = 10,
        *,
        mirror: bool = False,
        joints: Sequence[str] | None = None,
        one_per_track: bool = False,
        skeleton: Skeleton | None = None,
    ) -> list[Match]:
        """Return the people whose pose is nearest to the query's, nearest first.

        Args:
            query: A person, or a result, whose first person is used.
            top: The maximum number of matches.
            mirror: Also match the query's mirror image.
            joints: The query's joints to compare. The default is all but the head's.
            one_per_track: Return only the nearest frame of each track in a video.
            skeleton: The query's skeleton. Only a custom one needs to be given.

        Raises:
            ConfigError: `top` or `joints` is invalid.
            DataError: The query has nobody, or shares fewer than two joints with the index.
        """
        if top < 1:
            raise ConfigError(f"top must be >= 1, got {top}")
        person = _get_query_person(query)
        if joints is not None:
            skeleton_joints = skeleton.joints if skeleton else ()
            validate_joint_names(joints, {*self._joint_names, *person.joints, *skeleton_joints})
        pose = PoseQuery.from_person(person, joints)
        if not self._blocks:
            return []
        if len(self._joint_names.intersection(pose.joint_names)) < MIN_JOINT_COUNT:
            raise DataError(
                f"the results have fewer than {MIN_JOINT_COUNT} of the query's joints "
                f"({', '.join(pose.joint_names)}). They have: {', '.join(sorted(self._joint_names))}"
            )

        poses = {"person": pose}
        if any(block.sides == "image" for block in self._blocks):
            new_names = get_image_side_names(person, skeleton or load_skeleton())
            poses["image"] = pose.rename_joints(new_names)
        queries = {
            sides: [pose, pose.mirror_pose(skeleton)] if mirror else [pose]
            for sides, pose in poses.items()
        }
        if one_per_track:
            neighbors = self._find_nearest_per_track(queries, top)
        else:
            neighbors = find_nearest(queries, self._blocks, top)
        return [self._build_match(neighbor) for neighbor in neighbors]

    def _find_nearest_per_track(
        self, queries: dict[str, list[PoseQuery]], track_count: int
    ) -> list[Neighbor]:
        """Search for more and more people, until they belong to `track_count` tracks."""
        count = track_count
        while True:
            count *= _COUNT_GROWTH_FACTOR
            neighbors = find_nearest(queries, self._blocks, count)
            by_track: dict[object, Neighbor] = {}
            for neighbor in neighbors:
                location = self._blocks[neighbor.block_index].get_location(neighbor.row)
                track = (
                    self._results_paths[neighbor.block_index],
                    location.image,
                    location.track_id,
                )
                by_track.setdefault(neighbor if location.track_id is None else track, neighbor)
                if len(by_track) == track_count:
                    break
            if len(by_track) == track_count or len(neighbors) < count:
                return list(by_track.values())

    def _build_match(self, neighbor: Neighbor) -> Match:
        block = self._blocks[neighbor.block_index]
        return Match(
            **block.get_location(neighbor.row)._asdict(),
            distance=round(neighbor.distance, DISTANCE_DECIMALS),
            mirrored=neighbor.variant > 0,
            results_path=self._results_paths[neighbor.block_index],
            joints=block.decode_joints(neighbor.row),
        )


def _get_query_person(query: Result | Person) -> Person:
    if isinstance(query, Person):
        return query
    if not isinstance(query, Result):
        raise TypeError(
            f"query must be a Result or a Person, got {type(query).__name__}; "
            "for an image, pass pipeline(image)"
        )
    if not query.people:
        raise DataError(f"the query has no person: {query.error or 'nobody was found'}")
    return query.people[0]
