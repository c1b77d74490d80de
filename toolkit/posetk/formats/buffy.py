"""Reads results in the MATLAB format of the Buffy evaluation kit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat

from posetk.datasets.buffy import STICK_NAMES
from posetk.datasets.matlab import MATLAB_ORIGIN, read_variables, wrap_in_list
from posetk.datasets.validation import validate_content
from posetk.errors import DataError
from posetk.result import Result
from posetk.structures.person import Part, Person

_Row = Annotated[list[FiniteFloat], Field(min_length=len(STICK_NAMES), max_length=len(STICK_NAMES))]


@dataclass
class _Stickman:
    coor: tuple[_Row, _Row, _Row, _Row]
    """x1, y1, x2 and y2 of each stick."""
    det: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    """Left, top, right and bottom of the detection window."""


@dataclass
class _Frame:
    episode: int
    frame: int
    stickmen: Annotated[list[_Stickman], BeforeValidator(wrap_in_list)]


_Frames = Annotated[list[_Frame], BeforeValidator(wrap_in_list)]


def read_buffy_results(path: Path) -> Iterator[Result]:
    """Yield sticks and detection windows. Sticks may run either way, so they give no joints."""
    variables = read_variables(path, simplify_cells=True)
    location = f"{path}: not results of the Buffy evaluation kit"
    if len(variables) != 1:
        raise DataError(f"{location}: expected one variable, got {len(variables)}")
    for frame in validate_content(_Frames, variables.popitem()[1], location):
        name = f"buffy_s5e{frame.episode}_original/{frame.frame:06}.jpg"
        yield Result(image=name, sides="image", people=list(map(_convert_stickman, frame.stickmen)))


def _convert_stickman(stickman: _Stickman) -> Person:
    sticks = np.array(stickman.coor).T.reshape(-1, 2, 2) - MATLAB_ORIGIN
    parts = {
        name: Part(start=start, end=end)
        for name, (start, end) in zip(STICK_NAMES, sticks.tolist(), strict=True)
    }
    left, top, right, bottom = np.array(stickman.det) - MATLAB_ORIGIN
    return Person(joints={}, parts=parts, window=(left, top, right - left, bottom - top))
