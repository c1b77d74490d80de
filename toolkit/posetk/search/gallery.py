"""A query and its matches as one self-contained HTML page."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from posetk.errors import PhotoError, PosetkError
from posetk.evaluation.skeletons import load_skeleton
from posetk.io.frames import read_frames
from posetk.io.images import ImageSource, load_image
from posetk.search.index import Match
from posetk.search.query import get_mirror_names, select_joints
from posetk.structures.estimate import VISIBILITY_THRESHOLD
from posetk.structures.person import Joint, Person
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray
from posetk.visualization.html import encode_data_uri, write_page

_TILE_PIXELS = 256
_CROP_TO_POSE_RATIO = 1.3
_MIN_CROP_PIXELS = 16
_BACKGROUND_COLOR = "#34343c"


class _Segment(NamedTuple):
    path: str
    classes: str


class _Marker(NamedTuple):
    name: str
    x: float
    y: float
    classes: str


class _Tile(NamedTuple):
    """A square crop around a person, and their pose in its coordinates."""

    path: str
    name: str
    crop: str | None
    error: str | None
    segments: list[_Segment]
    joints: list[_Marker]


def write_gallery(
    path: str | os.PathLike[str],
    query_image: ImageSource,
    query_person: Person,
    matches: Sequence[Match],
    *,
    joints: Sequence[str] | None = None,
    skeleton: Skeleton | None = None,
) -> None:
    """Write an HTML page with a crop and the pose of the query and of each match.

    A match whose image or video cannot be read is shown by its pose alone, with the reason.

    Args:
        path: The page to write.
        query_image: The image that the query was estimated from.
        query_person: The query.
        matches: The result of `PoseIndex.search`.
        joints: As given to `PoseIndex.search`; the other joints are drawn faint.
        skeleton: As given to `PoseIndex.search`.
    """
    links = _list_links(skeleton or load_skeleton())
    compared_names = select_joints(query_person, joints)
    mirrored_names = tuple(get_mirror_names(compared_names, skeleton).values())
    tiles = {}
    for index, image in _iter_images(matches):
        match = matches[index]
        names = mirrored_names if match.mirrored else compared_names
        tiles[index] = _build_tile(match.image or "", image, match.joints, names, links)
    query_name = str(query_image) if isinstance(query_image, str | os.PathLike) else "the query"
    write_page(
        Path(path),
        Path(__file__).with_name("gallery.html"),
        query=_build_tile(
            query_name, load_image(query_image), query_person.joints, compared_names, links
        ),
        matches=[(match, tiles[index]) for index, match in enumerate(matches)],
        tile_size=_TILE_PIXELS,
        background=_BACKGROUND_COLOR,
    )


def _list_links(skeleton: Skeleton) -> list[tuple[str, str]]:
    """Return the joint pairs to connect: a segment for a limb, and four for the torso."""
    pairs = {
        (skeleton.joints[first], skeleton.joints[second])
        for part in skeleton.end_joints
        for first, second in (*part, *part.T)
        if first != second
    }
    return sorted(pairs)


def _iter_images(matches: Sequence[Match]) -> Iterator[tuple[int, Image.Image | str]]:
    """Yield each match's index with its image or an error message. Each file is decoded once."""
    indices_by_path: dict[Path | None, list[int]] = defaultdict(list)
    for index, match in enumerate(matches):
        indices_by_path[_find_media_file(match)].append(index)
    for path, indices in indices_by_path.items():
        indices_by_frame: dict[int | None, list[int]] = defaultdict(list)
        for index in indices:
            indices_by_frame[matches[index].frame].append(index)
        message = "the frame cannot be read"
        try:
            for frame_index, image in _read_media_file(path, set(indices_by_frame)):
                yield from ((index, image) for index in indices_by_frame.pop(frame_index))
        except PosetkError as error:
            message = str(error)
        yield from ((index, message) for unread in indices_by_frame.values() for index in unread)


def _find_media_file(match: Match) -> Path | None:
    """A relative name is looked up in the current directory, then beside the results file."""
    if match.image is None:
        return None
    directories = [Path(), *([match.results_path.parent] if match.results_path else [])]
    candidates = (directory / match.image for directory in directories)
    return next(filter(os.path.isfile, candidates), None)


def _read_media_file(
    path: Path | None, frame_indices: set[int | None]
) -> Iterator[tuple[int | None, Image.Image]]:
    if path is None:
        raise PhotoError("file not found")
    if None in frame_indices:
        yield None, load_image(path)
    if video_indices := {index for index in frame_indices if index is not None}:
        stop = min(max(video_indices) + 1, sys.maxsize)
        for frame in read_frames(path, start=min(video_indices), stop=stop):
            if frame.index in video_indices and frame.image is not None:
                yield frame.index, frame.image


def _build_tile(
    path: str,
    image: Image.Image | str,
    joints: Mapping[str, Joint],
    compared_names: Collection[str],
    links: Sequence[tuple[str, str]],
) -> _Tile:
    positions = np.array([(joint.x, joint.y) for joint in joints.values()]) + 0.5
    crop_size = max(_CROP_TO_POSE_RATIO * np.ptp(positions, axis=0).max(), _MIN_CROP_PIXELS)
    top_left = (positions.min(0) + positions.max(0) - crop_size) / 2
    tile_positions = np.round((positions - top_left) * _TILE_PIXELS / crop_size, 1).tolist()
    points = dict(zip(joints, tile_positions, strict=True))

    def get_classes(*names: str) -> str:
        visibilities = (joints[name].visibility for name in names)
        conditions = {
            "left": all("left" in name for name in names),
            "right": all("right" in name for name in names),
            "hidden-joint": any(v is not None and v < VISIBILITY_THRESHOLD for v in visibilities),
            "ignored": any(name not in compared_names for name in names),
        }
        return " ".join(css_class for css_class, applies in conditions.items() if applies)

    drawn_names = {name for link in links for name in link}.union(compared_names)
    return _Tile(
        path=path,
        name=Path(path).name,
        crop=None if isinstance(image, str) else _encode_crop(image, top_left, crop_size),
        error=image if isinstance(image, str) else None,
        segments=[
            _Segment("M{} {}L{} {}".format(*points[start], *points[end]), get_classes(start, end))
            for start, end in links
            if start in points and end in points
        ],
        joints=[
            _Marker(name, x, y, get_classes(name))
            for name, (x, y) in points.items()
            if name in drawn_names
        ],
    )


def _encode_crop(image: Image.Image, top_left: FloatArray, size: float) -> str:
    """Return a square of `image`, which may extend past its border, as a data URI."""
    # `transform` does not filter when it shrinks.
    factor = int(np.clip(size // _TILE_PIXELS, 1, min(image.size)))
    extent = (np.append(top_left, top_left + size) / factor).tolist()
    crop = image.reduce(factor).transform(
        (_TILE_PIXELS, _TILE_PIXELS),
        Image.Transform.EXTENT,
        extent,
        Image.Resampling.BICUBIC,
        fillcolor=_BACKGROUND_COLOR,
    )
    return encode_data_uri(crop)
