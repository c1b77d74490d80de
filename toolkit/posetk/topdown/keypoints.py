"""One person's joint heatmaps, and what is read from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posetk.compiled import kernel
from posetk.planes import Planes
from posetk.topdown.detection import Detection
from posetk.typing import FloatArray

_KERNEL = "posetk.kernels.peaks"
_MIN_LOG_RATIO = -6.0
_PEAK_RADIUS_FRACTION = 1 / 22
"""Of a heatmap's longer side: the radius within which a peak's probability is summed."""
_SQUARE_RADIUS_RATIO = 0.89
"""Half the side of the square that has the area of the unit disk."""
_JOINT_BOX_PADDING = 0.07


def compute_joint_box(joints: FloatArray) -> FloatArray:
    """Return the (4,) corners of a person's box, estimated from (J, 2) joints, ignoring NaN."""
    top_left = np.fmin.reduce(joints)
    bottom_right = np.fmax.reduce(joints)
    padding = _JOINT_BOX_PADDING * (bottom_right - top_left).max()
    return np.concatenate([top_left - padding, bottom_right + padding])


@dataclass(frozen=True, eq=False)
class KeypointPrediction:
    """A pose network's prediction for one detection, with J joints and K peaks for each."""

    detection: Detection
    log_ratios: Planes
    """For each joint, the log of its probability in a cell over that of a uniform distribution."""
    peaks: FloatArray
    """(J, K, 2) image coordinates, highest peak first; NaN for a joint that the network lacks."""
    peak_log_ratios: FloatArray
    """(J, K)"""
    peak_masses: FloatArray
    """(J, K) the probability that the joint is near each peak."""
    visibility: FloatArray
    """(J,) the probability that each joint can be seen."""
    in_image: FloatArray
    """(J,) the probability that each joint lies inside the image."""
    person_logit: float
    """The network's log odds that the crop shows a person."""

    @classmethod
    def from_heatmaps(
        cls,
        detection: Detection,
        heatmaps: Planes,
        peak_count: int,
        visibility: FloatArray,
        in_image: FloatArray,
        person_logit: float,
    ) -> Self:
        """Find the peaks of `heatmaps`: log probabilities that sum to 1 over each joint's cells."""
        values = np.ascontiguousarray(heatmaps.values, np.float32)
        radius = round(_PEAK_RADIUS_FRACTION * max(values.shape[1:]))
        peaks = kernel(_KERNEL).find_peaks(values, values.max((1, 2)), peak_count, radius)
        log_cell_count = np.float32(np.log(values[0].size))
        log_ratios = values + log_cell_count
        np.maximum(log_ratios, _MIN_LOG_RATIO, out=log_ratios)
        return cls(
            detection=detection,
            log_ratios=Planes(log_ratios, heatmaps.origin, heatmaps.step),
            peaks=peaks[..., :2] * heatmaps.step + heatmaps.origin,
            peak_log_ratios=peaks[..., 2] + log_cell_count,
            peak_masses=peaks[..., 3],
            visibility=visibility,
            in_image=in_image,
            person_logit=person_logit,
        )

    @cached_property
    def sharpness(self) -> float:
        """The mean mass of the highest peak, over the half of the joints where it is greatest."""
        masses = np.sort(self.peak_masses[:, 0])
        return float(masses[len(masses) // 2 :].mean())

    def compute_mass_near(self, joints: FloatArray, radius: float) -> FloatArray:
        """Return (J,) probabilities that the joints lie within `radius` pixels of (J, 2) `joints`.

        The probability is 0 for a position that is NaN.
        """
        planes = self.log_ratios
        # With these bounds, which also replace NaN, the kernel's indices cannot overflow.
        side = max(planes.values.shape[1:])
        half_side = np.fmin(np.fmax(_SQUARE_RADIUS_RATIO * radius / planes.step, 1), side)
        cells = np.fmin(np.fmax((joints - planes.origin) / planes.step, -3 * side), 3 * side)
        sums = kernel(_KERNEL).sum_squares(
            planes.values, np.ascontiguousarray(cells, float), float(half_side)
        )
        return np.minimum(sums / planes.values[0].size, 1)
