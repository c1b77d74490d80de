"""Reads posetk's own format: one JSON line for each image or frame."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from posetk.datasets.validation import validate_content
from posetk.errors import DataError
from posetk.io.json_files import open_text
from posetk.result import SCHEMA, Result


def read_jsonl(path: Path) -> Iterator[Result]:
    """Yield the records of a file, which may be gzipped, one at a time.

    Raises:
        DataError: The file is unreadable, or a line is not a result.
    """
    with open_text(path) as file:
        for line_number, line in enumerate(file, start=1):
            if not line.isspace():
                yield _parse_line(line, f"{path}, line {line_number}")


def validate_record(record: object, location: str) -> Result:
    """Convert a parsed JSON object to a result. An error message starts with `location`."""
    if not isinstance(record, dict) or not {"people", "error"} & record.keys():
        raise DataError(f"{location}: not a posetk result: it has neither `people` nor `error`")
    schema = record.get("schema")
    if isinstance(schema, int) and schema > SCHEMA:
        raise DataError(f"{location}: schema {schema} needs a newer posetk")
    return validate_content(Result, record, location)


def _parse_line(line: str, location: str) -> Result:
    with suppress(ValidationError):
        result = Result.model_validate_json(line)
        if result.schema_version == SCHEMA and {"people", "error"} & result.model_fields_set:
            return result
    # The slower path explains errors, and accepts the lone surrogates of non-UTF-8 file names.
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise DataError(f"{location}, column {error.colno}: invalid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{location}: invalid JSON: {error}") from None
    return validate_record(record, location)
