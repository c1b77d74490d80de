"""Converts results to a pandas data frame."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from posetk.errors import require_extra
from posetk.formats import table
from posetk.result import Result
from posetk.structures.person import ANGLE_JOINTS, STANDARD_JOINT_NAMES

if TYPE_CHECKING:
    import pandas

_CHUNK_ROW_COUNT = 5000
_COLUMN_TYPES = {
    "image": "string",
    "sides": "string",
    "person": "int64",
    **dict.fromkeys(("frame", "track_id", "width", "height"), "Int64"),
}


def to_dataframe(results: Result | Iterable[Result]) -> "pandas.DataFrame":
    """Return a table with one row for each person. Needs the `dataframe` extra.

    Args:
        results: One result or many. Those without people, and error records, give no row.

    Returns:
        The columns `image`, `frame`, `time`, `sides`, `person` (the index in `people`), `score`,
        `JOINT_x`, `JOINT_y`, `JOINT_confidence`, `JOINT_visibility`, `track_id`, `box_left`,
        `box_top`, `box_width`, `box_height`, `width` and `height`; and `JOINT_angle` in degrees
        if any person has angles. Unknown values are missing values.
    """
    with require_extra("dataframe"):
        import pandas

    joint_names: dict[str, None] = {}
    angle_names: dict[str, None] = {}

    def iter_rows() -> Iterator[dict[str, Any]]:
        for result in [results] if isinstance(results, Result) else results:
            for person in result.people:
                joint_names.update(dict.fromkeys(person.joints))
                if person.angles is not None:
                    angle_names.update(dict.fromkeys([*ANGLE_JOINTS, *person.angles]))
            yield from table.iter_person_rows(result)

    # Rows as dicts take ten times the memory of the table, so only one chunk exists at a time.
    rows = iter_rows()
    chunks = []
    while chunk_rows := list(islice(rows, _CHUNK_ROW_COUNT)):
        chunk = pandas.DataFrame(chunk_rows).drop(columns="error")
        chunks.append(chunk.astype(_get_column_types(chunk.columns)))
    is_human = joint_names.keys() <= set(STANDARD_JOINT_NAMES)
    columns = table.get_columns(STANDARD_JOINT_NAMES if is_human else joint_names, angle_names)
    columns.remove("error")
    frame = pandas.concat(chunks or [pandas.DataFrame()], ignore_index=True)
    return frame.reindex(columns=columns).astype(_get_column_types(columns))


def _get_column_types(columns: Iterable[str]) -> dict[str, str]:
    return {column: _COLUMN_TYPES.get(column, "float64") for column in columns}
