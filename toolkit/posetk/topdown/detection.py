"""Finds people's boxes, coarse to fine, so that the work grows with the number of small people."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from posetk.components.model_files import read_model
from posetk.ops.boxes import compute_pairwise_iou
from posetk.ops.peaks import find_local_maxima
from posetk.ops.probability import logit, sigmoid
from posetk.structures.scene import Scene
from posetk.topdown.cropping import crop_image
from posetk.topdown.options import TopDownOptions
from posetk.topdown.session import OnnxSession
from posetk.typing import Array, BoolArray, FloatArray

DETECTOR_GRAPH = "finder"
"""The key of the detector's graph in a model file."""
DETECTOR_STRIDE = 8
"""The detector's input pixels per output cell."""
LOG_BOX_CELLS_RANGE = (-1.0, 6.0)
"""The bounds of the logarithm of a predicted box's width and height, in cells."""

_SIZE_MULTIPLE = 32
_MIN_RESIZE_RATIO = 0.94
"""A pass shrinks its region to as little as this, if that saves a block of padding."""
_MAX_ASPECT_GAIN = 1.25
"""An elongated image gets the pixel count of a square one with a side this many times smaller."""
_MIN_STEP = 0.8
"""Image pixels per detector pixel: the image is enlarged no further."""
_MAX_PASS_PIXELS = 2048 * 2048
_MIN_CELL_SCORE = 0.05
_NMS_IOU_THRESHOLD = 0.6
_MIN_BOX_SIDE = 2.0

_SMALL_BOX_SIDE = 64
"""Detector pixels. A box with no longer side is detected again at twice the resolution."""
_MIN_SMALL_BOX_SCORE = 0.1
_REGION_MARGIN = 40
"""Detector pixels around the small boxes that the next pass covers."""
_MAX_FINE_BOX_SIDE = 176
"""Detector pixels. A later pass leaves larger boxes to the one before."""
_MAX_SINGLE_PASS_STEP = 5.0
"""An image that the first pass reduces by more than this gets a second pass over all of it."""
_MAX_EMPTY_PASS_COUNT = 3
"""Passes over the whole image while no box has _MIN_CONFIDENT_SCORE."""
_MIN_CONFIDENT_SCORE = 0.25
_MIN_EMPTY_PASS_STEP = 1.5
_MIN_HINTED_HEIGHT = 64
"""Detector pixels. Passes cover the whole image until a given `person_height` is this large."""


class Detection(NamedTuple):
    """A box that may hold a person."""

    corners: FloatArray
    """(4,) left, top, right and bottom in pixels, measured from the image's corner."""
    score: float
    """The detector's estimate of the box's IoU with a person's."""

    @property
    def center(self) -> FloatArray:
        """(2,) measured from the image's corner."""
        return (self.corners[:2] + self.corners[2:]) / 2

    @property
    def longer_side(self) -> float:
        """In pixels, and at least 1."""
        left, top, right, bottom = self.corners.tolist()
        return max(right - left, bottom - top, 1.0)


class _CellBoxes(NamedTuple):
    """The boxes that N cells of the detector's output predict."""

    corners: FloatArray
    scores: FloatArray
    is_peak: BoolArray
    """Whether the cell's score is a local maximum."""

    @property
    def longer_sides(self) -> FloatArray:
        return (self.corners[:, 2:] - self.corners[:, :2]).max(1)

    def select(self, mask: BoolArray) -> "_CellBoxes":
        return _CellBoxes(self.corners[mask], self.scores[mask], self.is_peak[mask])


def read_bundled_detector() -> dict[str, Array]:
    """Return the arrays of the person detector that ships with posetk."""
    return read_model(Path(__file__).parent / "models" / "detector.npz", "detector")[0]


class Detector:
    """A person detector.

    Args:
        options: Its resolution, threshold and execution providers.
        model: Arrays with a graph under DETECTOR_GRAPH; by default the bundled detector's.
    """

    def __init__(self, options: TopDownOptions, model: Mapping[str, Array] | None = None) -> None:
        self._options = options
        model = read_bundled_detector() if model is None else model
        self._session = OnnxSession.from_model(model, DETECTOR_GRAPH, options.providers)

    def detect_people(self, scene: Scene) -> list[Detection]:
        """Return the boxes that score at least `min_found`, highest score first."""
        whole_image = np.array([0, 0, scene.width, scene.height], float)
        longer_side = max(scene.width, scene.height)
        side = min(longer_side, _MAX_ASPECT_GAIN * math.sqrt(scene.width * scene.height))
        step = max(side / self._options.detector_size, _MIN_STEP)
        passes = [self._run_pass(scene, whole_image, step)]
        while step / 2 >= _MIN_STEP:
            if self._needs_whole_pass(scene, passes, step):
                region = whole_image
            elif (small_region := _find_small_box_region(passes[-1], step)) is not None:
                region = small_region.clip(0, np.tile(whole_image[2:], 2))
            else:
                break
            step /= 2
            if np.prod((region[2:] - region[:2]) / step) > _MAX_PASS_PIXELS:
                break
            boxes = self._run_pass(scene, region, step)
            is_kept = boxes.longer_sides < _MAX_FINE_BOX_SIDE * step
            is_kept &= ~_is_cut_by_region(boxes, region, whole_image, DETECTOR_STRIDE * step / 2)
            passes.append(boxes.select(is_kept))
        boxes = _CellBoxes(*map(np.concatenate, zip(*passes, strict=True)))
        return _merge_boxes(boxes, self._options.min_found)

    def _needs_whole_pass(self, scene: Scene, passes: list[_CellBoxes], step: float) -> bool:
        is_empty = not any((boxes.scores >= _MIN_CONFIDENT_SCORE).any() for boxes in passes)
        return (
            len(passes) < self._options.min_detector_passes
            or (len(passes) == 1 and step > _MAX_SINGLE_PASS_STEP)
            or (is_empty and len(passes) < _MAX_EMPTY_PASS_COUNT and step > _MIN_EMPTY_PASS_STEP)
            or (scene.person_height is not None and scene.person_height < _MIN_HINTED_HEIGHT * step)
        )

    def _run_pass(self, scene: Scene, region: FloatArray, step: float) -> _CellBoxes:
        """Run the network on a (4,) region, with `step` image pixels in each of its own."""
        extent = region[2:] - region[:2]
        size = np.ceil(_MIN_RESIZE_RATIO * extent / step / _SIZE_MULTIPLE) * _SIZE_MULTIPLE
        step = max(step, (extent / size).max())
        top_left = (region[:2] + region[2:] - size * step) / 2
        pixels = crop_image(scene, top_left, step, (int(size[0]), int(size[1])))
        (output,) = self._session.run_image(pixels)
        min_logit = float(logit(min(_MIN_CELL_SCORE, self._options.min_found)))
        is_peak = np.zeros(output[0].shape, bool)
        is_peak[*find_local_maxima(output[0], min_logit, connectivity=4).T] = True
        rows, columns = np.nonzero(output[0] > min_logit)
        logits, offsets, log_extents = np.split(output[:, rows, columns].T, [1, 3], 1)
        cell_side = DETECTOR_STRIDE * step
        centers = (offsets + np.column_stack([columns, rows]) + 0.5) * cell_side + top_left
        radii = np.exp(log_extents.clip(*LOG_BOX_CELLS_RANGE)) * (cell_side / 2)
        corners = np.hstack([centers - radii, centers + radii])
        corners = corners.clip(0, (scene.width, scene.height) * 2)
        boxes = _CellBoxes(corners, sigmoid(logits[:, 0]), is_peak[rows, columns])
        return boxes.select((corners[:, 2:] - corners[:, :2]).min(1) >= _MIN_BOX_SIDE)


def _find_small_box_region(boxes: _CellBoxes, step: float) -> FloatArray | None:
    """Return the (4,) corners around the boxes that are too small for `step`, or None if none is."""
    is_small = boxes.is_peak & (boxes.longer_sides < _SMALL_BOX_SIDE * step)
    corners = boxes.corners[is_small & (boxes.scores >= _MIN_SMALL_BOX_SCORE)]
    if not len(corners):
        return None
    margin = _REGION_MARGIN * step
    return np.concatenate([corners[:, :2].min(0) - margin, corners[:, 2:].max(0) + margin])


def _is_cut_by_region(
    boxes: _CellBoxes, region: FloatArray, whole_image: FloatArray, tolerance: float
) -> BoolArray:
    """Return which boxes reach an edge of `region` that is not an edge of the image."""
    distances = (boxes.corners - region) * (1, 1, -1, -1)
    return ((distances < tolerance) & (region != whole_image)).any(1)


def _merge_boxes(boxes: _CellBoxes, min_score: float) -> list[Detection]:
    """Suppress non-maxima; each kept box is the weighted mean of those that it suppresses."""
    detections = []
    while (peak_scores := boxes.scores * boxes.is_peak).max(initial=0) >= min_score:
        best = peak_scores.argmax()
        overlaps = compute_pairwise_iou(boxes.corners[best, None], boxes.corners)[0]
        group = boxes.select(overlaps >= _NMS_IOU_THRESHOLD)
        weights = group.scores**2
        detections.append(
            Detection(weights @ group.corners / weights.sum(), float(peak_scores[best]))
        )
        boxes = boxes.select(overlaps < _NMS_IOU_THRESHOLD)
    return detections
