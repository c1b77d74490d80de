"""Renders a Figure: charts with matplotlib, and images, far faster, with Pillow."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from posetk.errors import require_extra
from posetk.structures.figures import BarPanel, Figure, ImagePanel, LinePanel
from posetk.typing import Array

with require_extra("experiments"):
    import matplotlib

# Sizes are in pixels.
_DOTS_PER_INCH = 100
_FONT_SIZE = 14
_TITLE_HEIGHT = 26
_MARGIN = 6
_COLORBAR_WIDTH = 10
_COLORBAR_AREA_WIDTH = 64
_CHART_AXIS_MARGIN = 48
_CHART_RIGHT_MARGIN = 14
_SINGLE_PANEL_ZOOM = 1.7
_CHART_ASPECT_RATIO = 1.2
_LOG_RATIO_OPACITY = 0.7
_MIN_LOG_RATIO_RANGE = 1e-3
_LOG_RATIO_PERCENTILES = (20, 100)
"""The color range ignores the lowest log ratios, which can be far below zero."""
_BAR_GROUP_THICKNESS = 0.8


def render_figure(figure: Figure, panel_size: int = 320) -> Image.Image:
    """Return the panels of `figure` in rows. `panel_size` is a panel's longer side, in pixels."""
    if len(figure.panels) == 1:
        panel_size = round(panel_size * _SINGLE_PANEL_ZOOM)
    tiles = [
        _render_image(panel, panel_size)
        if isinstance(panel, ImagePanel)
        else _render_chart(panel, panel_size)
        for panel in figure.panels
    ]
    title_widths = [round(_load_font().getlength(panel.title)) for panel in figure.panels]
    cell_width = max(*title_widths, *(tile.width for tile in tiles)) + 2 * _MARGIN
    cell_height = max(tile.height for tile in tiles) + _TITLE_HEIGHT + _MARGIN
    column_count = min(figure.columns, len(tiles))
    row_count = -(-len(tiles) // column_count)

    sheet = Image.new("RGB", (column_count * cell_width, row_count * cell_height), "white")
    draw = ImageDraw.Draw(sheet)
    for index, (panel, tile) in enumerate(zip(figure.panels, tiles, strict=True)):
        row, column = divmod(index, column_count)
        center_x = column * cell_width + cell_width // 2
        top = row * cell_height
        draw.text((center_x, top + _TITLE_HEIGHT // 2), panel.title, "black", _load_font(), "mm")
        sheet.paste(tile, (center_x - tile.width // 2, top + _TITLE_HEIGHT))
    return sheet


@cache
def _load_font() -> ImageFont.FreeTypeFont:
    """Return the font of the charts."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(path, _FONT_SIZE)


def _render_image(panel: ImagePanel, longer_side: int) -> Image.Image:
    values = np.asarray(panel.values)
    shape = np.array((values if panel.background is None else panel.background).shape[:2])
    height, width = np.maximum(np.rint(shape * longer_side / shape.max()), 1).astype(int).tolist()
    if values.ndim == 3:
        return _resize_image(_convert_to_image(values), (width, height))
    values = values.astype(float)
    finite_values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    if panel.background is None:
        colors = _apply_colormap("magma", values, finite_values.min(), finite_values.max())
        return _resize_image(colors, (width, height))

    extremes = np.abs(np.percentile(finite_values, _LOG_RATIO_PERCENTILES))
    limit = max(float(extremes.max()), _MIN_LOG_RATIO_RANGE)
    colors = _resize_image(_apply_colormap("RdBu_r", values, -limit, limit), (width, height))
    background = _convert_to_image(panel.background).convert("L").resize((width, height))
    blend = Image.blend(background.convert("RGB"), colors, _LOG_RATIO_OPACITY)
    return _add_colorbar(blend, limit)


def _convert_to_image(pixels: Array) -> Image.Image:
    """Convert (rows, columns, 3) colors: integers up to 255, or floats up to 1."""
    scale = 255 if pixels.dtype.kind in "fb" and pixels.max() <= 1 else 1
    return Image.fromarray(np.clip(pixels * float(scale), 0, 255).astype(np.uint8)).convert("RGB")


def _resize_image(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Enlarged values stay visible as cells."""
    is_enlarged = size[0] >= 2 * image.width
    return image.resize(size, Image.Resampling.NEAREST if is_enlarged else Image.Resampling.BICUBIC)


def _apply_colormap(name: str, values: Array, low: float, high: float) -> Image.Image:
    fractions = (values - low) / (high - low or 1)
    return Image.fromarray(matplotlib.colormaps[name](fractions, bytes=True)[..., :3])


def _add_colorbar(image: Image.Image, limit: float) -> Image.Image:
    height = max(image.height, 4 * _FONT_SIZE)
    tile = Image.new("RGB", (image.width + _COLORBAR_AREA_WIDTH, height), "white")
    tile.paste(image)
    gradient = np.linspace(np.ones(_COLORBAR_WIDTH), -1, height)
    tile.paste(_apply_colormap("RdBu_r", gradient, -1, 1), (image.width + _MARGIN, 0))
    text_x = image.width + _MARGIN + _COLORBAR_WIDTH + _MARGIN // 2
    draw = ImageDraw.Draw(tile)
    for value, y, anchor in ((limit, 0, "lt"), (0, height // 2, "lm"), (-limit, height, "lb")):
        draw.text((text_x, y), f"{value:.3g}", "black", _load_font(), anchor)
    return tile


def _render_chart(panel: LinePanel | BarPanel, height: int) -> Image.Image:
    # These take longer to import than an image figure takes to render.
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure as Chart

    left_margin = _CHART_AXIS_MARGIN
    if isinstance(panel, BarPanel):
        name_width = max((_load_font().getlength(name) for name in panel.names), default=0)
        left_margin = round(name_width) + 2 * _MARGIN
    width = round(_CHART_ASPECT_RATIO * height) + left_margin - _CHART_AXIS_MARGIN
    # Names are plain text, even with dollar signs in them.
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        chart = Chart((width / _DOTS_PER_INCH, height / _DOTS_PER_INCH), _DOTS_PER_INCH)
        # Fixed margins, because a layout engine draws the chart several times.
        chart.subplots_adjust(
            left=left_margin / width,
            right=1 - _CHART_RIGHT_MARGIN / width,
            bottom=_CHART_AXIS_MARGIN / height,
            top=1 - _MARGIN / height,
        )
        if isinstance(panel, BarPanel):
            _draw_bars(chart.add_subplot(), panel)
        else:
            _draw_lines(chart.add_subplot(), panel)
        canvas = FigureCanvasAgg(chart)
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _draw_lines(axes: Any, panel: LinePanel) -> None:
    lines = [axes.plot(panel.x, values)[0] for values in panel.curves.values()]
    axes.set_xlabel(panel.axis)
    axes.grid(alpha=0.3)
    axes.legend(lines, list(panel.curves))


def _draw_bars(axes: Any, panel: BarPanel) -> None:
    rows = np.arange(len(panel.names))
    thickness = _BAR_GROUP_THICKNESS / len(panel.series)
    bars = [
        axes.barh(rows + index * thickness, values, thickness)
        for index, values in enumerate(panel.series.values())
    ]
    axes.set_yticks(rows + (_BAR_GROUP_THICKNESS - thickness) / 2, panel.names)
    axes.invert_yaxis()
    axes.axvline(0, color="black", linewidth=0.8)
    axes.legend(bars, list(panel.series))
