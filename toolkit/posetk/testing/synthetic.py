"""Synthetic people: any skeleton drawn as colored segments in a random pose, with labels."""

import colorsys
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from posetk.ops.geometry import compute_normals
from posetk.structures.pose import Skeleton
from posetk.typing import BoolArray, FloatArray

# As fractions of the skeleton's height.
_MARGIN = 0.15
_LIMB_WIDTH = 0.05
_OCCLUDER_RADIUS = 0.08

_OCCLUDER_PROBABILITY = 0.6
_BACKGROUND_SHAPE = (6, 6, 3)
_BACKGROUND_INTENSITY_RANGE = (70, 150)
_PART_SATURATION = 0.8
_PART_BRIGHTNESS = 0.95
_PIXEL_NOISE_STD = 4
_JPEG_QUALITY = 95

# In radians.
_ROOT_ANGLE_STD = 0.1
_PART_ANGLE_STD = 0.3
_LIMB_SPLAY = 0.4
"""The tangent of the extra angle between the root and a paired limb on it."""


class SyntheticPerson(NamedTuple):
    """A drawing of a person at scale 1, and its labels."""

    image: Image.Image
    mask: Image.Image
    """Each part's `mask_label`, and 0 for background."""
    joints: FloatArray
    """(J, 2) x and y in pixels."""
    visible: BoolArray
    """(J,) False for the joints under the occluder."""


def draw_synthetic_person(skeleton: Skeleton, rng: np.random.Generator) -> SyntheticPerson:
    """Draw `skeleton` in a random pose on a smooth background, usually with one joint occluded."""
    joints = _sample_pose(skeleton, rng)
    margin = _MARGIN * skeleton.height
    joints += margin * rng.uniform(1, 1.5, 2) - joints.min(0)
    width, height = (joints.max(0) + margin).astype(int).tolist()
    background = rng.integers(*_BACKGROUND_INTENSITY_RANGE, _BACKGROUND_SHAPE, np.uint8)
    image = Image.fromarray(background).resize((width, height), Image.Resampling.BICUBIC)
    mask = Image.new("L", image.size)

    endpoints = skeleton.compute_endpoints(joints)
    for part, description in enumerate(skeleton.description.parts.values()):
        hue = skeleton.symmetry_classes[part] / len(skeleton.parts)
        rgb = colorsys.hsv_to_rgb(hue, _PART_SATURATION, _PART_BRIGHTNESS)
        segment = endpoints[part].ravel().tolist()
        line_width = round(description.width or _LIMB_WIDTH * skeleton.height)
        ImageDraw.Draw(image).line(segment, tuple(int(255 * value) for value in rgb), line_width)
        ImageDraw.Draw(mask).line(segment, description.mask_label or 0, line_width)

    occluder_center = joints[rng.integers(len(joints))]
    radius = _OCCLUDER_RADIUS * skeleton.height if rng.random() < _OCCLUDER_PROBABILITY else 0.0
    ImageDraw.Draw(image).circle(occluder_center.tolist(), radius, "gray")
    pixels = np.asarray(image) + rng.normal(0, _PIXEL_NOISE_STD, (height, width, 3))
    visible = np.linalg.norm(joints - occluder_center, axis=1) >= radius
    return SyntheticPerson(
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), mask, joints, visible
    )


def write_dataset(skeleton: Skeleton, path: Path, count: int, seed: int = 0) -> Path:
    """Write `count` synthetic people, and return the path of their COCO file, `path/labels.json`.

    The images are `path/photos/figure0001.jpg` and so on, each with its part mask as a PNG.
    """
    path = Path(path)
    rng = np.random.default_rng(seed)
    images = []
    annotations = []
    (path / "photos").mkdir(parents=True)
    for image_id in range(1, count + 1):
        image, mask, joints, visible = draw_synthetic_person(skeleton, rng)
        file_name = f"photos/figure{image_id:04}.jpg"
        image.save(path / file_name, quality=_JPEG_QUALITY)
        mask.save((path / file_name).with_suffix(".png"))
        images.append(
            {"id": image_id, "file_name": file_name, "width": image.width, "height": image.height}
        )
        keypoints = np.column_stack([joints.round(1), np.where(visible, 2, 1)]).ravel().tolist()
        annotations.append(
            {"id": image_id, "image_id": image_id, "category_id": 1, "keypoints": keypoints}
        )
    categories = [{"id": 1, "name": "person", "keypoints": skeleton.joints}]
    labels_path = path / "labels.json"
    labels_path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return labels_path


def _sample_pose(skeleton: Skeleton, rng: np.random.Generator) -> FloatArray:
    """Return (J, 2) joints. The root points down, and other parts away from their parent's center."""
    joints = np.full((len(skeleton.joints), 2), np.nan)
    for part, description in enumerate(skeleton.description.parts.values()):
        start: FloatArray = np.zeros(2)
        angle = rng.normal(0, _ROOT_ANGLE_STD)
        if part > 0:
            start, mean_angle = _attach_to_parent(skeleton, joints, part)
            angle = mean_angle + rng.normal(0, _PART_ANGLE_STD)
        direction = np.array([np.sin(angle), np.cos(angle)])
        endpoints = (start, start + direction * description.length)
        for endpoint, (left, right) in zip(endpoints, skeleton.end_joints[part], strict=True):
            half_width = 0 if left == right else description.width / 2
            for joint, offset in ((left, half_width), (right, -half_width)):
                if np.isnan(joints[joint, 0]):
                    joints[joint] = endpoint + offset * compute_normals(direction)
    return np.where(np.isnan(joints), np.nanmean(joints, 0), joints)


def _attach_to_parent(
    skeleton: Skeleton, joints: FloatArray, part: int
) -> tuple[FloatArray, float]:
    """Return the start and the mean angle of `part`, given the `joints` of the earlier parts."""
    endpoints = skeleton.compute_endpoints(joints)
    parent = skeleton.parents[part]
    start = endpoints[parent, 0] if np.isnan(endpoints[part, 0]).any() else endpoints[part, 0]
    dx, dy = start - endpoints[parent].mean(0)
    if skeleton.paired_parts[part] and parent == 0:
        dx += _LIMB_SPLAY * np.sign(dx) * abs(dy)
    return start, np.arctan2(dx, dy)
