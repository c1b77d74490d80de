"""Plots as plain data, which a component returns and `posetk inspect` renders."""

from collections.abc import Sequence
from dataclasses import dataclass

from posetk.typing import Array


@dataclass(frozen=True)
class ImagePanel:
    """A heat map or a color image."""

    title: str
    values: Array
    """(rows, columns) values, or (rows, columns, 3) colors."""
    background: Array | None = None
    """(height, width, 3) pixels. If given, `values` are drawn over them as log ratios."""


@dataclass(frozen=True)
class BarPanel:
    """A grouped bar chart."""

    title: str
    names: list[str]
    """The label of each group."""
    series: dict[str, Array]
    """A value for each of `names`, by the series' label."""


@dataclass(frozen=True)
class LinePanel:
    """A line plot."""

    title: str
    axis: str
    """The label of the x axis."""
    x: Array
    curves: dict[str, Array]
    """A value for each of `x`, by the curve's label."""


@dataclass(frozen=True)
class Figure:
    """Panels that are rendered to one file."""

    name: str
    """`posetk inspect` writes `TERM-NAME.png`."""
    panels: Sequence[ImagePanel | LinePanel | BarPanel]
    columns: int = 3
    """The number of panels in a row."""
