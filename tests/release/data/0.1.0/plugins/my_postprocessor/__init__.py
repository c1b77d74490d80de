"""A postprocessor for posetk."""

from dataclasses import replace

import numpy as np
import posetk
from pydantic import Field

POSETK_API = 1


class MyPostprocessorPostprocessorOptions(posetk.Options):
    gap: float = Field(6.0, gt=0, description="How near is too near, in pixels at scale 1.")


class MyPostprocessorPostprocessor(posetk.Postprocessor):
    """Of a left and a right joint in the same place, only one can be seen."""

    name = "my_postprocessor"
    options: MyPostprocessorPostprocessorOptions

    def revise(
        self, scene: posetk.Scene, objective: posetk.Objective, estimate: posetk.Estimate
    ) -> posetk.Estimate:
        """A revised copy; the estimate itself must stay as it is."""
        mirror = self.skeleton.mirror_joints
        apart = distances(estimate.joints, estimate.joints[mirror]) / estimate.pose.scale[0]
        stacked = (apart < self.options.gap) & (mirror != np.arange(len(mirror)))
        return replace(estimate, visibility=np.where(stacked, 0.5, 1) * estimate.visibility)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two arrays of vectors, along their last axis."""
    return np.linalg.norm(np.subtract(first, second, dtype=float), axis=-1)


@posetk.hookimpl
def register_postprocessors() -> list[type[posetk.Postprocessor]]:
    return [MyPostprocessorPostprocessor]
