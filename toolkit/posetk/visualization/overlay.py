"""Draws people on their image.

Color gives the side of a limb, and the track of a box and a torso. Nearer parts cover farther ones
and show their layer. Parts that were not detected are dashed, and occluded joints are hollow.
"""

import colorsys
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from posetk.io.images import LazyImage, load_image
from posetk.io.pixels import ChannelOrder
from posetk.structures.estimate import VISIBILITY_THRESHOLD
from posetk.structures.person import Person, Point
from posetk.typing import Array

Color: TypeAlias = tuple[int, int, int]

LEFT_COLOR = (255, 159, 28)
RIGHT_COLOR = (46, 196, 255)
UNTRACKED_COLOR = (184, 243, 90)
_OUTLINE_COLOR = (16, 16, 24)
_TEXT_COLOR = (255, 255, 255)
_GOLDEN_RATIO_CONJUGATE = 0.618034
"""The hue step between track ids. It keeps any few consecutive ids far apart."""

_MIN_LONGER_SIDE = 480
_MAX_LONGER_SIDE = 2400
_SUPERSAMPLING = 2
"""Pillow does not antialias lines, so skeletons are drawn this much larger and then reduced."""
_MIN_FONT_SIZE = 12

# Fractions of the person's extent.
_LINE_WIDTH_PER_EXTENT = 1 / 70
_FONT_SIZE_PER_EXTENT = 1 / 16
# Fractions of the canvas's longer side.
_MIN_LINE_WIDTH = 1 / 500
_MAX_LINE_WIDTH = 1 / 130
_BOX_LINE_WIDTH = 1 / 800
_FONT_SIZE = 1 / 70
# Multiples of the line width.
_OUTLINE_WIDTH = 1.6
_DASH_PERIOD = 3.0
_JOINT_RADIUS = 1.1
_LANDMARK_RADIUS = 0.55

_LANDMARK_SUFFIXES = ("nose", "eye", "ear")
_LIMB_JOINTS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))


class _Segment(NamedTuple):
    start: Point
    end: Point
    color: Color
    is_dashed: bool = False


def draw_overlay(image: LazyImage, people: Sequence[Person]) -> Image.Image:
    """Return a new image with `people` and a legend, resized to a longer side of 480 to 2400 pixels."""
    source = image.get_reduced(image.preview_factor)
    longer_side = min(max(*source.size, _MIN_LONGER_SIDE), _MAX_LONGER_SIDE)
    zoom = longer_side / max(image.size)
    width, height = (max(round(side * zoom), 1) for side in image.size)
    canvas = source.resize((width, height), reducing_gap=3)
    _draw_people(canvas, people, zoom)
    _draw_legend(canvas, people)
    return canvas


def draw_array_overlay(
    pixels: Array, people: Sequence[Person], channel_order: ChannelOrder = "rgb"
) -> Array:
    """Return a new (height, width, 3) uint8 array in `channel_order`: `pixels` with `people` drawn."""
    canvas = load_image(pixels, channel_order)
    _draw_people(canvas, people, zoom=1.0)
    data = bytearray(canvas.tobytes("raw", channel_order.upper()))
    return np.frombuffer(data, np.uint8).reshape(canvas.height, canvas.width, 3)


def get_track_color(track_id: int | None) -> Color:
    """Return the RGB color of a person's box, label and torso. It depends only on `track_id`."""
    if track_id is None:
        return UNTRACKED_COLOR
    hue = track_id * _GOLDEN_RATIO_CONJUGATE % 1
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.6, 1))
    return red, green, blue


def _draw_people(canvas: Image.Image, people: Sequence[Person], zoom: float) -> None:
    # Boxes never cover a skeleton, and the most prominent person is drawn last.
    for person in reversed(people):
        _draw_box(canvas, person, zoom)
    for person in reversed(people):
        _draw_skeleton(canvas, person, zoom)
        _draw_layer_numbers(canvas, person, zoom)


def _to_canvas(canvas: Image.Image, point: Point, zoom: float) -> Point:
    """Map a pixel center of the image to the canvas, at most one canvas size beyond its edges."""
    limit = max(canvas.size)
    return (
        min(max((point[0] + 0.5) * zoom, -limit), 2 * limit),
        min(max((point[1] + 0.5) * zoom, -limit), 2 * limit),
    )


def _get_joint_color(name: str, person: Person) -> Color:
    if "left" in name:
        return LEFT_COLOR
    return RIGHT_COLOR if "right" in name else get_track_color(person.track_id)


def _draw_box(canvas: Image.Image, person: Person, zoom: float) -> None:
    """Draw the person's box, labeled with their track id and score."""
    if person.box is None:
        return
    x, y, width, height = person.box
    left, top = _to_canvas(canvas, (x, y), zoom)
    right, bottom = _to_canvas(canvas, (x + max(width, 0), y + max(height, 0)), zoom)
    color = get_track_color(person.track_id)
    line_width = max(round(_BOX_LINE_WIDTH * max(canvas.size)), 1)
    ImageDraw.Draw(canvas).rectangle((left, top, right, bottom), outline=color, width=line_width)
    words = []
    if person.track_id is not None:
        words.append(f"#{person.track_id}")
    if person.score is not None:
        words.append(f"{person.score:.2f}")
    if words:
        font_size = _get_font_size(canvas, max(right - left, bottom - top))
        label = _render_label("  ".join(words), font_size, _OUTLINE_COLOR, color)
        label_left = max(min(int(left), canvas.width - label.width), 0)
        canvas.paste(label, (label_left, max(int(top) - label.height, 0)))


def _iter_segments(person: Person) -> Iterator[_Segment]:
    """Yield the lines of a skeleton in image coordinates, farthest from the camera first."""
    joints = {name: (joint.x, joint.y) for name, joint in person.joints.items()}
    torso_color = get_track_color(person.track_id)
    torso = person.parts.get("torso")
    is_dashed = torso is not None and torso.source != "detected"
    # The torso part runs between the midpoints of the shoulders and the hips, so no limb touches it.
    shoulder_center = torso.start if torso else _compute_midpoint(joints, "shoulder")
    hip_center = torso.end if torso else _compute_midpoint(joints, "hip")
    for center, names in (
        (shoulder_center, ("left_shoulder", "right_shoulder", "neck")),
        (hip_center, ("left_hip", "right_hip")),
    ):
        for name in names:
            if center and name in joints:
                yield _Segment(center, joints[name], torso_color, is_dashed)

    for name, part in sorted(person.parts.items(), key=lambda item: item[1].layer)[::-1]:
        color = _get_joint_color(name, person)
        yield _Segment(part.start, part.end, color, part.source != "detected")
    if person.parts:
        return
    # Results that were read from other formats have joints only.
    if shoulder_center and hip_center:
        yield _Segment(shoulder_center, hip_center, torso_color)
    joint_pairs = [
        (f"{side}_{start}", f"{side}_{end}")
        for side in ("left", "right")
        for start, end in _LIMB_JOINTS
    ]
    for start, end in [("neck", "head_top"), *joint_pairs]:
        if start in joints and end in joints:
            yield _Segment(joints[start], joints[end], _get_joint_color(start, person))


def _compute_midpoint(joints: dict[str, Point], joint_name: str) -> Point | None:
    left = joints.get(f"left_{joint_name}")
    right = joints.get(f"right_{joint_name}")
    if left is None or right is None:
        return None
    return (left[0] + right[0]) / 2, (left[1] + right[1]) / 2


def _draw_skeleton(canvas: Image.Image, person: Person, zoom: float) -> None:
    """Draw segments and joints on a supersampled copy of the region that they cover."""
    segments = list(_iter_segments(person))
    points = [(joint.x, joint.y) for joint in person.joints.values()]
    points += [point for segment in segments for point in (segment.start, segment.end)]
    if not points:
        return
    canvas_points = {point: _to_canvas(canvas, point, zoom) for point in points}
    xs, ys = zip(*canvas_points.values(), strict=True)
    extent = max(max(xs) - min(xs), max(ys) - min(ys))
    line_width = max(_LINE_WIDTH_PER_EXTENT * extent, _MIN_LINE_WIDTH * max(canvas.size))
    line_width = max(min(line_width, _MAX_LINE_WIDTH * max(canvas.size)), 1)

    margin = 2 * line_width
    left = max(math.floor(min(xs) - margin), 0)
    top = max(math.floor(min(ys) - margin), 0)
    right = min(math.ceil(max(xs) + margin), canvas.width)
    bottom = min(math.ceil(max(ys) + margin), canvas.height)
    if left >= right or top >= bottom:
        return
    patch_size = (_SUPERSAMPLING * (right - left), _SUPERSAMPLING * (bottom - top))
    patch = canvas.resize(patch_size, Image.Resampling.NEAREST, (left, top, right, bottom))
    patch_points = {
        point: (_SUPERSAMPLING * (x - left), _SUPERSAMPLING * (y - top))
        for point, (x, y) in canvas_points.items()
    }
    line_width *= _SUPERSAMPLING

    draw = ImageDraw.Draw(patch)
    for start, end, color, is_dashed in segments:
        segment = _Segment(patch_points[start], patch_points[end], color, is_dashed)
        _draw_segment(draw, segment, line_width)
    for name, joint in person.joints.items():
        radius = _LANDMARK_RADIUS if name.endswith(_LANDMARK_SUFFIXES) else _JOINT_RADIUS
        is_occluded = joint.visibility is not None and joint.visibility < VISIBILITY_THRESHOLD
        center = patch_points[joint.x, joint.y]
        _draw_joint(draw, center, radius * line_width, _get_joint_color(name, person), is_occluded)
    canvas.paste(patch.reduce(_SUPERSAMPLING), (left, top))


def _draw_segment(draw: ImageDraw.ImageDraw, segment: _Segment, line_width: float) -> None:
    x, y = segment.start
    dx = segment.end[0] - x
    dy = segment.end[1] - y
    dash_count = 1
    if segment.is_dashed:
        dash_count = max(round(math.hypot(dx, dy) / (_DASH_PERIOD * line_width)), 2)
    interval_count = 2 * dash_count - 1  # dashes alternate with gaps of the same length
    for index in range(0, interval_count, 2):
        start = index / interval_count
        end = (index + 1) / interval_count
        dash = (x + start * dx, y + start * dy, x + end * dx, y + end * dy)
        draw.line(dash, _OUTLINE_COLOR, round(_OUTLINE_WIDTH * line_width))
        draw.line(dash, segment.color, round(line_width))


def _draw_joint(
    draw: ImageDraw.ImageDraw, center: Point, radius: float, color: Color, is_hollow: bool
) -> None:
    outline_width = max(round(radius / 3), 1)
    draw.circle(center, radius + outline_width, _OUTLINE_COLOR)
    if is_hollow:
        draw.circle(center, radius, outline=color, width=outline_width)
    else:
        draw.circle(center, radius, color)


def _draw_layer_numbers(canvas: Image.Image, person: Person, zoom: float) -> None:
    if len({part.layer for part in person.parts.values()}) < 2:
        return
    for part in person.parts.values():
        center = ((part.start[0] + part.end[0]) / 2, (part.start[1] + part.end[1]) / 2)
        x, y = _to_canvas(canvas, center, zoom)
        label = _render_label(str(part.layer), _get_font_size(canvas), _TEXT_COLOR, _OUTLINE_COLOR)
        canvas.paste(label, (round(x - label.width / 2), round(y - label.height / 2)))


def _draw_legend(canvas: Image.Image, people: Sequence[Person]) -> None:
    entries = {"left": LEFT_COLOR, "right": RIGHT_COLOR, "dashed, hollow: not seen": _TEXT_COLOR}
    x = 0
    for text, color in (entries if people else {"nobody": _TEXT_COLOR}).items():
        label = _render_label(text, _get_font_size(canvas), color, _OUTLINE_COLOR)
        canvas.paste(label, (x, canvas.height - label.height))
        x += label.width


def _get_font_size(canvas: Image.Image, person_extent: float = math.inf) -> int:
    font_size = min(_FONT_SIZE * max(canvas.size), _FONT_SIZE_PER_EXTENT * person_extent)
    return max(round(font_size), _MIN_FONT_SIZE)


@lru_cache(maxsize=1024)
def _render_label(text: str, font_size: int, color: Color, background: Color) -> Image.Image:
    font = _load_font(font_size)
    padding = font_size // 4
    size = (math.ceil(font.getlength(text)) + 2 * padding, font_size + padding)
    label = Image.new("RGB", size, background)
    ImageDraw.Draw(label).text((size[0] / 2, size[1] / 2), text, color, font, anchor="mm")
    return label


_load_font = lru_cache(maxsize=64)(ImageFont.load_default)
