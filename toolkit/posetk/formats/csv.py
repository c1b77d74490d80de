"""CSV: a row for each person, or one row for an image without people or with an error."""

import csv
from collections.abc import Callable, Iterable, Iterator
from io import StringIO
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from posetk.datasets.validation import validate_content
from posetk.errors import DataError
from posetk.formats import table
from posetk.formats.base import Exporter, ExportFile
from posetk.io.json_files import open_text
from posetk.result import Result
from posetk.structures.person import ANGLE_JOINTS, Person

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_DELIMITERS = ",;\t"
"""Spreadsheets save CSV with their locale's delimiter."""
_CONTROL_PREFIXES = ("\t", "\r", "\n")


class CsvExporter(Exporter):
    """Writes one table, in which the cells of unknown values are empty."""

    name = "csv"

    def iter_files(self, records: Iterable[Result]) -> Iterator[ExportFile]:
        """Yield the one file."""
        path = self.options.output_path
        # Excel reads a CSV file as UTF-8 only after a byte-order mark.
        yield ExportFile(path, self._iter_lines(records), "utf-8-sig" if path else "utf-8")

    def _iter_lines(self, records: Iterable[Result]) -> Iterator[str]:
        angle_names = ANGLE_JOINTS if self.options.angles else ()
        columns = table.get_columns(self.options.skeleton.joints, angle_names)
        yield _format_row(map(_escape_formula, columns))
        for result in records:
            for row in list(table.iter_person_rows(result)) or [table.get_image_cells(result)]:
                row["image"] = _escape_image_name(str(result.image))
                row["error"] = _escape_formula(result.error or "")
                yield _format_row(map(row.get, columns))


class _Row(NamedTuple):
    location: str
    cells: dict[str, str]
    """The cells that are not empty."""


def read_csv(path: Path) -> Iterator[Result]:
    """Yield a result for each run of adjacent rows that have the same `image` and `frame`."""
    rows = _iter_rows(path)
    for _, group in groupby(rows, lambda row: (row.cells["image"], row.cells.get("frame"))):
        image_rows = list(group)
        location, cells = image_rows[0]
        cells["image"] = _unescape(cells["image"], _escape_image_name)
        if "error" in cells:
            cells["error"] = _unescape(cells["error"], _escape_formula)
        result = validate_content(Result, cells, location)
        result.people = list(filter(None, map(_convert_person, image_rows)))
        yield result


def _iter_rows(path: Path) -> Iterator[_Row]:
    with open_text(path) as file:
        first_line = file.readline()
        delimiter = max(_DELIMITERS, key=first_line.count)
        reader = csv.reader(chain([first_line], file), delimiter=delimiter, strict=True)
        try:
            columns = _read_header(reader, path)
            for values in reader:
                location = f"{path}, line {reader.line_num}"
                if not any(map(str.strip, values)):
                    continue
                if len(values) < len(columns) or any(values[len(columns) :]):
                    raise DataError(f"{location}: expected {len(columns)} cells, got {len(values)}")
                cells = {c: v.strip() for c, v in zip(columns, values, strict=False) if v.strip()}
                if "image" not in cells:
                    raise DataError(f"{location}: `image` is empty")
                yield _Row(location, cells)
        except csv.Error as error:
            raise DataError(f"{path}, line {reader.line_num}: {error}") from None


def _read_header(reader: Iterator[list[str]], path: Path) -> list[str]:
    header = next(filter(any, reader), [])
    columns = [_unescape(cell.strip(), _escape_formula) for cell in header]
    while columns and not columns[-1]:
        columns.pop()
    if "image" not in columns or not any(column.endswith("_x") for column in columns):
        raise DataError(
            f"{path}: expected a header with the columns `image`, `JOINT_x` and "
            f"`JOINT_y`, got {','.join(header)[:60]!r}"
        )
    if duplicates := [c for index, c in enumerate(columns) if c and c in columns[:index]]:
        raise DataError(f"{path}: duplicate column `{duplicates[0]}`")
    return columns


def _convert_person(row: _Row) -> Person | None:
    joints: dict[str, dict[str, str]] = {}
    angles = {}
    for column, value in row.cells.items():
        name, _, field = column.rpartition("_")
        if name and field in table.JOINT_FIELDS:
            joints.setdefault(name, {})[field] = value
        elif column.endswith(table.ANGLE_SUFFIX):
            angles[name] = value
    if not joints and "person" not in row.cells:
        return None
    box = [row.cells[column] for column in table.BOX_COLUMNS if column in row.cells]
    members: dict[str, Any] = {"joints": joints, "angles": angles or None, "box": box or None}
    return validate_content(Person, row.cells | members, row.location)


def _format_row(cells: Iterable[object]) -> str:
    line = StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()


def _escape_formula(cell: str) -> str:
    """Prefix an apostrophe where a spreadsheet would evaluate the cell as a formula."""
    is_formula = cell.lstrip().startswith(_FORMULA_PREFIXES) or cell.startswith(_CONTROL_PREFIXES)
    return f"'{cell}" if is_formula else cell


def _escape_image_name(name: str) -> str:
    """Without a suffix, a name such as 007 or 1-2 would also become a number or a date."""
    return _escape_formula(name) if PurePath(name).suffix[1:2].isalpha() else f"'{name}"


def _unescape(cell: str, escape: Callable[[str], str]) -> str:
    return cell[1:] if escape(cell[1:]) == cell else cell
