"""An image with the user's hints, and a cache for what components derive from it."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from PIL import Image

from posetk.errors import ConfigError, PhotoError
from posetk.io.images import DecodedImage, LazyImage
from posetk.ops.boxes import xywh_to_corners
from posetk.structures.pose import Skeleton
from posetk.typing import Array, BoolArray, FloatArray, IntArray

Box: TypeAlias = tuple[float, float, float, float]
"""Left, top, width and height in pixels."""
BoxesLike: TypeAlias = Sequence[float] | Sequence[Sequence[float]] | Array
"""One box, or a sequence or (N, 4) array of boxes."""

LEVELS_PER_OCTAVE = 3
MAX_LEVEL_PIXELS = 4_000_000
_MAX_HINT_PIXELS = 1_000_000
_BOX_MARGIN = 0.15
"""The margin that is searched around a box, as a fraction of its longer side."""
_MIN_HEIGHT_IN_BOX = 0.7
"""The smallest person height that is searched in a box, as a fraction of its longer side."""
_MAX_PREVIEW_UPSAMPLING = 3.0
"""A crop enlarges a JPEG's preview by up to this factor before the file is decoded again."""
_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """The scene's region, resampled so that a person of one scale has the skeleton's height."""

    pixels: Array
    """(rows, columns, 3) uint8."""
    origin: FloatArray
    """(2,) the center of the top-left pixel, in image coordinates."""
    scale_factor: float
    """Image pixels per level pixel."""

    def from_image(self, xy: FloatArray) -> FloatArray:
        """Convert (..., 2) points from image coordinates to this level's."""
        return (xy - self.origin) / self.scale_factor


def parse_boxes(box: BoxesLike | None) -> list[Box] | None:
    """Return one box or several as a list, or None for None. Raise ConfigError for an invalid box."""
    if box is None:
        return None
    expected = "a box is X,Y,W,H in pixels, with W and H at least 1"
    try:
        values = np.asarray(box, float)
    except (TypeError, ValueError):
        raise ConfigError(f"{expected}, got {box!r}") from None
    if values.shape[:1] == (0,):
        return []
    if values.ndim > 2 or values.shape[-1:] != (4,):
        raise ConfigError(f"{expected}, got {box!r}")
    boxes = [tuple(row) for row in values.reshape(-1, 4).tolist()]
    for row in boxes:
        if not (all(abs(value) < _MAX_HINT_PIXELS for value in row) and min(row[2:]) >= 1):
            raise ConfigError(f"{expected}, got {_format_box(row)}")
    return boxes


def validate_hints(person_height: float | None, box: BoxesLike | None) -> None:
    """Raise ConfigError for a `person_height` or `box` that is invalid for every image."""
    is_valid_height = isinstance(person_height, Real) and 1 <= person_height < _MAX_HINT_PIXELS
    if person_height is not None and not is_valid_height:
        raise ConfigError(
            f"person_height must be in [1, {_MAX_HINT_PIXELS}) pixels, got {person_height!r}"
        )
    parse_boxes(box)


def _format_box(box: Sequence[float]) -> str:
    return ",".join(f"{value:g}" for value in box)


class Scene:
    """One image, the hints about the person in it, and cached data that components derive from it.

    Args:
        image: An RGB image.
        skeleton: Defines the height of a person at scale 1.
        person_height: The person's standing height in pixels, if known.
        box: The person's box, if known.
        name: The image's path, if it has one.
        seed: The seed of `random`.

    Raises:
        ConfigError: A hint is invalid.
        PhotoError: `box` is outside the image.
    """

    def __init__(
        self,
        image: Image.Image | LazyImage,
        skeleton: Skeleton,
        person_height: float | None = None,
        box: Box | None = None,
        name: str | None = None,
        seed: int = 0,
    ) -> None:
        validate_hints(person_height, box)
        self.image = image if isinstance(image, LazyImage) else DecodedImage(image)
        self.width, self.height = image.size
        self.skeleton = skeleton
        self.person_height = person_height
        self.box = box
        self.name = name
        self.seed = seed
        self.scale = None if person_height is None else person_height / skeleton.height
        """`person_height` divided by the skeleton's height, or None."""
        self.region = self._compute_region()
        """(2, 2) top-left and bottom-right corners to search: the image, or `box` with a margin."""
        self.predicted_boxes: Sequence[Box] | None = None
        """Set by a tracker: a top-down likelihood then skips its detector and uses these boxes."""
        self.truncated = False
        """Set by the searcher when `max_people` excludes some people."""
        self._derived: dict[Hashable, Any] = {}

    def with_box(self, box: Box) -> "Scene":
        """Return a scene for `box` that shares this one's decoded image, but no derived data."""
        return Scene(self.image, self.skeleton, self.person_height, box, self.name, self.seed)

    def derive(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Return the value cached under `key`, calling `make` to compute it the first time."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def random(self) -> np.random.Generator:
        """Return a new generator with the config's seed, so that results are reproducible."""
        return np.random.default_rng(self.seed)

    @property
    def photo(self) -> Image.Image:
        """The RGB image at full scale. For a large JPEG, `get_reduced_image` is faster."""
        return self.image.get_full()

    @property
    def pixels(self) -> Array:
        """(height, width, 3) uint8 RGB at full scale, read-only."""
        return self.image.pixels

    def get_reduced_image(self, factor: int) -> Image.Image:
        """Return the image reduced by `factor`, a power of two, with its size rounded up.

        The result is cached. A large JPEG is decoded at a reduced scale only.
        """
        return self.image.get_reduced(factor)

    def select_reduction_factor(self, scale_factor: float) -> int:
        """Return the `factor` to resample a crop from, given its image pixels per crop pixel.

        This is the largest that loses no detail, unless a larger one avoids decoding again.
        """
        factor = _floor_power_of_two(scale_factor)
        if _MAX_PREVIEW_UPSAMPLING * scale_factor >= self.image.preview_factor:
            return max(factor, self.image.preview_factor)
        return factor

    def sample(self, image: Array, xy: FloatArray) -> Array:
        """Return the nearest values of a (height, width, ...) array at (..., 2) points.

        A point outside the image gets the value at the edge.
        """
        column = np.rint(xy[..., 0]).clip(0, self.width - 1).astype(np.intp)
        row = np.rint(xy[..., 1]).clip(0, self.height - 1).astype(np.intp)
        return image[row, column]

    def contains(self, xy: FloatArray) -> BoolArray:
        """Return whether each of (..., 2) points is inside the image."""
        x = xy[..., 0]
        y = xy[..., 1]
        return (x >= -0.5) & (x <= self.width - 0.5) & (y >= -0.5) & (y <= self.height - 0.5)

    def scales(self, smallest: float, largest: float) -> list[float]:
        """Return the scales to search: `[self.scale]` if it is known, else one per pyramid level.

        `smallest` and `largest` bound the person's height, as fractions of the square root of the
        region's area.
        """
        if self.scale is not None:
            return [self.scale]
        region_scale = math.sqrt(np.ptp(self.region, axis=0).prod()) / self.skeleton.height
        min_scale = smallest * region_scale
        if self.box is not None:
            box_scale = max(self.box[2:]) / self.skeleton.height
            min_scale = max(min_scale, _MIN_HEIGHT_IN_BOX * box_scale)
        first_index = int(self._get_level_index(min_scale))
        last_index = max(int(self._get_level_index(largest * region_scale)), first_index)
        return [2 ** (index / LEVELS_PER_OCTAVE) for index in range(first_index, last_index + 1)]

    def level(self, scale: float) -> PyramidLevel:
        """Return the pyramid level nearest to `scale`. Raises PhotoError if it would be too large."""
        index = int(self._get_level_index(scale))
        return self.derive(("level", index), lambda: self._create_level(self._get_scale(index)))

    @cached_property
    def min_level_scale(self) -> float:
        """The scale of the finest pyramid level that has at most MAX_LEVEL_PIXELS."""
        scale = math.sqrt(np.ptp(self.region, axis=0).prod() / MAX_LEVEL_PIXELS)
        return self._get_scale(math.ceil(LEVELS_PER_OCTAVE * math.log2(scale / (self.scale or 1))))

    def levels(self, scales: FloatArray) -> Iterator[tuple[PyramidLevel, IntArray]]:
        """Yield each level that (N,) `scales` need, with the indices of the scales nearest to it.

        A scale below `min_level_scale` gets that level, in which the person is smaller than usual.
        """
        scales = np.maximum(scales, self.min_level_scale)
        level_indices = self._get_level_index(scales)
        for level_index in sorted(set(level_indices.tolist())):
            rows = np.flatnonzero(level_indices == level_index)
            yield self.level(float(scales[rows[0]])), rows

    def _compute_region(self) -> FloatArray:
        image_corners = np.array([(0, 0), (self.width, self.height)], float)
        if self.box is None:
            return image_corners
        corners = xywh_to_corners(self.box).reshape(2, 2)
        top_left, bottom_right = corners.clip(*image_corners)
        if (bottom_right - top_left).min() < 1:
            raise PhotoError(
                f"the box {_format_box(self.box)} lies outside this {self.width}x{self.height} image"
            )
        margin = _BOX_MARGIN * max(self.box[2:]) * np.array([[-1], [1]])
        return (corners + margin).round().clip(*image_corners)

    def _get_scale(self, level_index: int) -> float:
        return (self.scale or 1) * 2 ** (level_index / LEVELS_PER_OCTAVE)

    def _get_level_index(self, scale: float | FloatArray) -> Any:
        return np.rint(LEVELS_PER_OCTAVE * np.log2(np.asarray(scale, float) / (self.scale or 1)))

    def _create_level(self, scale_factor: float) -> PyramidLevel:
        top_left = self.region[0]
        extent = self.region[1] - top_left
        size = np.maximum(extent / scale_factor + 1e-6, 1).astype(int)
        if size.prod() > MAX_LEVEL_PIXELS:
            raise PhotoError(
                f"a person {scale_factor * self.skeleton.height:.0f} pixels tall is too small to "
                f"search for in {extent[0]:.0f}x{extent[1]:.0f} pixels; give a box"
            )
        bottom_right = np.minimum(top_left + size * scale_factor, self.region[1])
        factor = min(_floor_power_of_two(scale_factor), self.image.preview_factor)
        source_box = np.concatenate([top_left, bottom_right]) / factor
        resampled = self.get_reduced_image(factor).resize(
            size.tolist(), Image.Resampling.BILINEAR, tuple(source_box), reducing_gap=3
        )
        origin = (top_left + scale_factor / 2 - 0.5).astype(np.float32)
        return PyramidLevel(np.asarray(resampled), origin, scale_factor)


def _floor_power_of_two(value: float) -> int:
    """Return the largest power of two that is at most `value`, or 1 if `value` < 1."""
    return 1 << (max(int(value), 1).bit_length() - 1)
