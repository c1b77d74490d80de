"""Training crops: a labeled person at scale 1, jittered, rotated and mirrored, or a negative."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image
from skimage.transform import EuclideanTransform

import posetk
from posetk.training import PersonInstance
from posetk.typing import Array, FloatArray
from posetk_hog.features import CELL_SIZE

_LOG_SCALE_STD = 0.08
_ROTATION_STD = 0.2
"""In radians."""
_ROTATION_PROBABILITY = 0.6
_MARGIN_HEIGHTS = 0.25
_BACKGROUND_FRACTION = 0.06
_BACKGROUND_SIZE_RANGE = (120, 260)
"""In pixels."""
_WRONG_SCALE_FRACTION = 0.06
_WRONG_SCALE_RANGE = (1.8, 2.6)
"""A person who is this many times too large or too small is a negative."""
_NEGATIVE_JOINT_POSITION = -1e4


@dataclass(frozen=True)
class TrainingCrop:
    """Pixels at scale 1, and the joints in them."""

    pixels: Array
    joints: FloatArray
    """(J, 2) in cells, with image sides; NaN where unlabeled, and far outside for a negative."""
    has_person: bool


def sample_crops(
    training: posetk.Training, count: int, rng: np.random.Generator, description: str
) -> Iterator[TrainingCrop]:
    """Yield `count` crops, of which a few are backgrounds or people at a wrong scale."""
    skeleton = training.skeleton
    backgrounds = [example for example in training.examples if example.is_background]
    negative_joints = np.full((len(skeleton.joints), 2), _NEGATIVE_JOINT_POSITION)
    for person in training.track_progress(training.sample_people(count, rng), description):
        draw = rng.random()
        if draw < _BACKGROUND_FRACTION and backgrounds:
            image = backgrounds[rng.integers(len(backgrounds))].load_image()
            image.thumbnail((int(rng.integers(*_BACKGROUND_SIZE_RANGE)),) * 2)
            yield TrainingCrop(np.asarray(image), negative_joints, has_person=False)
        elif draw > 1 - _WRONG_SCALE_FRACTION:
            zoom = rng.uniform(*_WRONG_SCALE_RANGE) ** rng.choice([-1, 1])
            pixels = _crop_person(skeleton, person, zoom, rng).pixels
            yield TrainingCrop(pixels, negative_joints, has_person=False)
        else:
            yield _crop_person(skeleton, person, np.exp(rng.normal(0, _LOG_SCALE_STD)), rng)


def _crop_person(
    skeleton: posetk.Skeleton, person: PersonInstance, zoom: float, rng: np.random.Generator
) -> TrainingCrop:
    image = person.example.load_image()
    margin = _MARGIN_HEIGHTS * skeleton.height * person.scale
    top_left = (np.nanmin(person.joints, 0) - margin).clip(0, np.subtract(image.size, 1))
    bottom_right = (np.nanmax(person.joints, 0) + margin).clip(1, image.size)
    extent = bottom_right - top_left
    size = np.maximum(extent * zoom / person.scale, 2 * CELL_SIZE).astype(int)
    crop = image.resize(size.tolist(), Image.Resampling.BILINEAR, (*top_left, *bottom_right))
    pixels = np.asarray(crop)
    joints = (person.joints + 0.5 - top_left) * size / extent
    if rng.random() < _ROTATION_PROBABILITY:
        pixels, joints = _rotate_crop(pixels, joints, rng.normal(0, _ROTATION_STD))
    if rng.random() < 0.5:
        pixels = pixels[:, ::-1]
        joints = (joints * (-1, 1) + (size[0], 0))[skeleton.mirror_joints]
    return TrainingCrop(pixels, joints / CELL_SIZE - 0.5, has_person=True)


def _rotate_crop(pixels: Array, joints: FloatArray, angle: float) -> tuple[Array, FloatArray]:
    """Rotate about the center. The corners are filled by reflection, so that none is blank."""
    size = np.array(pixels.shape[1::-1])
    padding = int(size.max() * abs(np.sin(angle)) / 2) + 2
    padded = np.pad(pixels, ((padding, padding), (padding, padding), (0, 0)), mode="symmetric")
    to_padded = EuclideanTransform(translation=-size / 2) + EuclideanTransform(
        rotation=angle, translation=size / 2 + padding
    )
    rotated = Image.fromarray(padded).transform(
        tuple(size.tolist()),
        Image.Transform.AFFINE,
        to_padded.params[:2].ravel().tolist(),
        Image.Resampling.BICUBIC,
    )
    return np.asarray(rotated), to_padded.inverse(joints + padding)
