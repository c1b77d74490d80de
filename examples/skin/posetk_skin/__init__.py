"""A skin-color likelihood: heads and lower arms often show skin."""

import numpy as np
from pydantic import Field

import posetk

POSETK_API = 1
_SAMPLE_FRACTIONS = np.array([[0.25], [0.5], [0.75], [1.0]])  # from a part's start to its end
_INTENSITY_OFFSET = 4.0  # makes the chromaticity of black defined, and gray
_SKIN_RED = 0.44  # fractions of red + green + blue
_SKIN_GREEN = 0.31
_RED_SPREAD_RATIO = 2.0  # skin's red fraction varies this much more than its green fraction


class SkinOptions(posetk.TermOptions):
    """Options of `skin`."""

    spread: float = Field(0.03, gt=0, description="The radius of skin's green chromaticity.")


class SkinLikelihood(posetk.RawLikelihood):
    """How close a part's color is to that of skin. Training learns each part's log ratio."""

    name = "skin"
    options: SkinOptions

    def measure(self, scene: posetk.Scene, batch: posetk.Batch) -> np.ndarray:
        """Return (N, P) mean similarities to skin, in [0, 1], at four points along each part."""
        ends = batch.ends()
        points = ends[:, :, :1] + _SAMPLE_FRACTIONS * (ends[:, :, 1:] - ends[:, :, :1])
        colors = scene.sample(scene.pixels, points) + _INTENSITY_OFFSET
        # Chromaticity excludes brightness, which is most of what differs between skin tones.
        intensity = colors.sum(-1)
        red_offset = (colors[..., 0] / intensity - _SKIN_RED) / _RED_SPREAD_RATIO
        green_offset = colors[..., 1] / intensity - _SKIN_GREEN
        return np.exp(-(red_offset**2 + green_offset**2) / self.options.spread**2).mean(-1)


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [SkinLikelihood]
