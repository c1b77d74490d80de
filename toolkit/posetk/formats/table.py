"""Flattens results into rows, one for each person, for CSV files and data frames."""

from collections.abc import Iterable, Iterator
from typing import Any

from posetk.result import Result

JOINT_FIELDS = ("x", "y", "confidence", "visibility")
LEADING_COLUMNS = ("image", "frame", "time", "error", "sides", "person", "score")
BOX_COLUMNS = ("box_left", "box_top", "box_width", "box_height")
ANGLE_SUFFIX = "_angle"


def get_columns(joint_names: Iterable[str], angle_names: Iterable[str] = ()) -> list[str]:
    """Return the column names. New ones go last, for scripts that select columns by position."""
    return [
        *LEADING_COLUMNS,
        *(f"{joint}_{field}" for joint in joint_names for field in JOINT_FIELDS),
        "track_id",
        *BOX_COLUMNS,
        "width",
        "height",
        *(f"{name}{ANGLE_SUFFIX}" for name in angle_names),
    ]


def get_image_cells(result: Result) -> dict[str, Any]:
    """Return the cells that describe the image, by column name."""
    return {
        "image": result.image,
        "frame": result.frame,
        "time": result.time,
        "error": result.error,
        "width": result.width,
        "height": result.height,
    }


def iter_person_rows(result: Result) -> Iterator[dict[str, Any]]:
    """Yield each person's cells by column name. An unknown value is None or absent."""
    for index, person in enumerate(result.people):
        row = get_image_cells(result)
        row |= {"sides": result.sides, "person": index, "score": person.score}
        row["track_id"] = person.track_id
        if person.box is not None:
            row |= zip(BOX_COLUMNS, person.box, strict=True)
        for name, joint in person.joints.items():
            for field in JOINT_FIELDS:
                row[f"{name}_{field}"] = getattr(joint, field)
        for name, degrees in (person.angles or {}).items():
            row[f"{name}{ANGLE_SUFFIX}"] = degrees
        yield row
