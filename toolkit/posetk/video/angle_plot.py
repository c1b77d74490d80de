"""Plots joint angles over time, one row for each track."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from posetk.errors import DataError, require_extra
from posetk.result import Result
from posetk.structures.estimate import VISIBILITY_THRESHOLD
from posetk.structures.person import ANGLE_JOINTS, Person, compute_joint_angles
from posetk.typing import BoolArray, FloatArray

_SIDE_COLORS = {"left": "#e8820c", "right": "#1492d1"}
_PANEL_INCHES = (3.4, 1.9)


class AngleSeries(NamedTuple):
    """One track's angles, in the order of ANGLE_JOINTS, at T times."""

    times: FloatArray
    """(T,) seconds. A row of NaN marks each gap in the track."""
    degrees: FloatArray
    """(T, A); NaN where unknown."""
    is_visible: BoolArray
    """(T, A) whether the angle's three joints were all seen."""


def collect_angle_series(
    results: Iterable[Result], video_name: str | None = None
) -> dict[int, AngleSeries]:
    """Return the angles of each track in one video's records, by track id.

    Raises DataError if there is no track, or if there are several videos and no `video_name`.
    """
    angle_count = len(ANGLE_JOINTS)
    row_length = 1 + 2 * angle_count
    rows: dict[int, array[float]] = defaultdict(lambda: array("d"))
    video_names: set[str] = set()
    previous_ids: set[int] = set()
    for result in results:
        if result.time is None:
            continue
        video_names.add(str(result.image))
        if video_name in (None, result.image):
            people = {
                person.track_id: person for person in result.people if person.track_id is not None
            }
            for track_id in previous_ids - people.keys():
                rows[track_id].extend([math.nan] * row_length)
            for track_id, person in people.items():
                rows[track_id].extend([result.time, *_measure_angles(person)])
            previous_ids = set(people)

    if not video_names:
        raise DataError("the results hold no video frames")
    if (len(video_names) > 1) if video_name is None else (video_name not in video_names):
        raise DataError(f"--video must be one of: {', '.join(sorted(video_names))}")
    if not rows:
        raise DataError("nobody in the results has a track_id; was the video run with --no-track?")
    tables = {track_id: np.reshape(values, (-1, row_length)) for track_id, values in rows.items()}
    return {
        track_id: AngleSeries(
            table[:, 0], table[:, 1 : 1 + angle_count], table[:, 1 + angle_count :] == 1
        )
        for track_id, table in tables.items()
    }


def _measure_angles(person: Person) -> list[float]:
    """Return each angle in degrees, then 1 for each whose joints are all visible."""
    angles = compute_joint_angles(person.joints)
    hidden_joints = {
        name
        for name, joint in person.joints.items()
        if joint.visibility is not None and joint.visibility < VISIBILITY_THRESHOLD
    }
    degrees = [angles.get(name, math.nan) for name in ANGLE_JOINTS]
    return [*degrees, *(hidden_joints.isdisjoint(names) for names in ANGLE_JOINTS.values())]


def plot_angle_series(tracks: Mapping[int, AngleSeries]) -> Any:
    """Return a matplotlib figure with a row for each track and a column for each kind of joint."""
    with require_extra("experiments"):
        from matplotlib.figure import Figure
        from matplotlib.lines import Line2D

    joint_kinds = list(dict.fromkeys(name.partition("_")[2] for name in ANGLE_JOINTS))
    width, height = _PANEL_INCHES
    figure = Figure((width * len(joint_kinds), height * len(tracks) + 1), layout="constrained")
    grid = figure.subplots(len(tracks), len(joint_kinds), sharex="row", sharey=True, squeeze=False)
    for row, (track_id, series) in zip(grid, tracks.items(), strict=True):
        row[0].set(ylabel=f"track {track_id}", ylim=(-5, 185), yticks=range(0, 181, 45))
        for index, name in enumerate(ANGLE_JOINTS):
            side, _, kind = name.partition("_")
            axes = row[joint_kinds.index(kind)]
            degrees = series.degrees[:, index]
            visible_degrees = np.where(series.is_visible[:, index], degrees, np.nan)
            axes.plot(series.times, degrees, ":", color=_SIDE_COLORS[side], linewidth=1)
            axes.plot(series.times, visible_degrees, color=_SIDE_COLORS[side])
            axes.grid(alpha=0.3)
    for axes, kind in zip(grid[0], joint_kinds, strict=True):
        axes.set_title(kind)
    handles = [Line2D([], [], color=color, label=side) for side, color in _SIDE_COLORS.items()]
    handles.append(Line2D([], [], linestyle=":", color="gray", label="a joint is hidden"))
    figure.legend(handles=handles, loc="outside upper right", ncols=len(handles), frameon=False)
    figure.supxlabel("time (s)")
    figure.supylabel("image-plane angle (°)")
    return figure
