"""Array operations on boxes, score maps, vectors and probabilities."""

from posetk.ops.boxes import (
    compute_box_areas,
    compute_pairwise_intersection,
    compute_pairwise_iom,
    compute_pairwise_iou,
    corners_to_xywh,
    suppress_non_maxima,
    xywh_to_corners,
)
from posetk.ops.geometry import compute_normals, interpolate_table
from posetk.ops.peaks import find_local_maxima
from posetk.ops.probability import fit_logistic, logit, sigmoid

__all__ = [
    "compute_box_areas",
    "compute_normals",
    "compute_pairwise_intersection",
    "compute_pairwise_iom",
    "compute_pairwise_iou",
    "corners_to_xywh",
    "find_local_maxima",
    "fit_logistic",
    "interpolate_table",
    "logit",
    "sigmoid",
    "suppress_non_maxima",
    "xywh_to_corners",
]
