"""The boosted cascade as a likelihood term."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pydantic import Field

import posetk
from posetk.components import get_name_indices
from posetk.planes import Planes
from posetk.runtime import map_in_threads
from posetk.structures import PyramidLevel
from posetk.typing import Array, FloatArray
from posetk_hog.cascade import Cascade
from posetk_hog.channels import ChannelLayout, JointOffset
from posetk_hog.features import CELL_SIZE
from posetk_hog.filters import ANGLE_COUNT, FILTER_SIZE, FilterBank
from posetk_hog.forest import Forest
from posetk_hog.score_maps import (
    create_cell_planes,
    iter_matching_levels,
    sample_part_map,
    sample_part_scores,
)


class BoostedOptions(posetk.TermOptions):
    """Options of `boosted`."""

    joint_weight: float = Field(
        0.5, ge=0, description="The weight of the joint maps, relative to the part maps."
    )
    mirror: bool = Field(
        True, description="With a person height, average the scores with the mirrored image's."
    )
    stages: int = Field(2, ge=0, le=8, description="Training: the number of forests for parts.")
    trees: int = Field(400, ge=1, le=2000, description="Training: the number of trees in a forest.")
    views: int = Field(
        7000, ge=1, description="Training: the number of augmented crops for each forest."
    )


class _ScorePlanes(NamedTuple):
    parts: Planes
    joints: Planes


class BoostedLikelihood(posetk.Likelihood):
    """Boosted detectors of parts and joints that read their neighbors' scores."""

    name = "boosted"
    options: BoostedOptions
    scores_parts_apart = True
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Train the filters, then each forest on the output of the stages before it.

        A part that the labels do not cover scores zero, since forests cannot be partly kept.
        """
        from posetk_hog.training.cascade import train_cascade
        from posetk_hog.training.targets import find_unlabeled_parts

        is_untrained = find_unlabeled_parts(training)
        training.report_untrained_parts(self, is_untrained, kept_previous=False)
        model = train_cascade(training, self.options.stages, self.options.trees, self.options.views)
        return model | {"untrained_parts": is_untrained}

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the whole cascade whatever the skeleton, since each part is the others' context."""
        layout = ChannelLayout(len(model["parts"]), len(model["joints"]))
        self._cascade, self._joint_forest = _load_cascade(layout, model)
        filter_count = layout.part_count * ANGLE_COUNT
        self._angle_log_odds = (
            model["angle_log_odds"].reshape(filter_count, 1, 1).astype(np.float32)
        )
        is_untrained = model.get("untrained_parts", np.zeros(layout.part_count))
        self._is_untrained_channel = np.repeat(
            is_untrained.reshape(layout.part_count) > 0, ANGLE_COUNT
        )

        # Indexing raises IndexError here, and not at run time, for an invalid model.
        mirror_parts = np.arange(layout.part_count)[model["mirror_parts"]]
        mirror_angles = -np.arange(ANGLE_COUNT) % ANGLE_COUNT
        self._mirror_part_channels = (mirror_parts[:, None] * ANGLE_COUNT + mirror_angles).ravel()
        self._mirror_joint_channels = np.arange(layout.joint_count)[model["mirror_joints"]]

        end_joints = self.skeleton.end_joints
        self._model_parts = np.array(get_name_indices(self.skeleton.parts, model["parts"]))
        names = tuple(self.skeleton.joints[joint] for joint in end_joints[..., 0].ravel())
        self._end_channels = np.reshape(get_name_indices(names, model["joints"]), (-1, 2))
        # A joint that two parts share counts once; an end between two joints has no map.
        is_joint = end_joints[..., 0] == end_joints[..., 1]
        part_counts = np.bincount(self._end_channels[is_joint], minlength=layout.joint_count).clip(
            1
        )
        end_weights = self.options.joint_weight * is_joint / part_counts[self._end_channels]
        self._end_weights = end_weights.astype(np.float32)

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return each part's log ratio at its center and angle, plus those of its two joints."""
        ends = batch.ends()
        scores = np.zeros(batch.present.shape, np.float32)
        for level, rows in iter_matching_levels(scene, batch.scale):
            planes = self._get_planes(scene, level)
            end_scores = planes.joints.sample_points(self._end_channels, ends[rows])
            part_scores = sample_part_scores(
                planes.parts, self._model_parts, batch.centre[rows], batch.angle[rows]
            )
            scores[rows] = part_scores + (end_scores * self._end_weights).sum(2)
        return scores * batch.present

    def part_map(self, scene: posetk.Scene, part: int, grid: posetk.Grid) -> FloatArray:
        """Return `score` for `part` at every state of `grid`."""
        if grid.stride != CELL_SIZE:
            return super().part_map(scene, part, grid)
        planes = self._get_planes(scene, grid.level)
        directions = np.column_stack([np.sin(grid.angle), np.cos(grid.angle)])
        half_segments = directions * (grid.elongation * self.skeleton.lengths[part] / 2)[:, None]
        end_offsets = np.stack([-half_segments, half_segments], axis=1)
        scores = sample_part_map(planes.parts, self._model_parts[part], grid)
        return planes.joints.sample_grid(
            grid, self._end_channels[part], end_offsets, self._end_weights[part], scores
        )

    def _get_planes(self, scene: posetk.Scene, level: PyramidLevel) -> _ScorePlanes:
        uses_mirror = self.options.mirror and scene.scale is not None
        return scene.derive((self, level), lambda: self._compute_planes(level, uses_mirror))

    def _compute_planes(self, level: PyramidLevel, uses_mirror: bool) -> _ScorePlanes:
        # With whole cells, those of the mirrored image coincide with the original's.
        padding = ((0, 0), (0, -level.pixels.shape[1] % CELL_SIZE), (0, 0))
        pixels = np.pad(level.pixels, padding, "edge")
        images = [pixels, pixels[:, ::-1]] if uses_mirror else [pixels]
        (part_scores, joint_scores), *mirrored = map_in_threads(self._predict_scores, images)
        for mirrored_part_scores, mirrored_joint_scores in mirrored:
            part_scores += mirrored_part_scores[self._mirror_part_channels, :, ::-1]
            part_scores /= 2
            joint_scores += mirrored_joint_scores[self._mirror_joint_channels, :, ::-1]
            joint_scores /= 2
        part_scores -= self._angle_log_odds
        part_scores[self._is_untrained_channel] = 0
        return _ScorePlanes(
            create_cell_planes(part_scores, level), create_cell_planes(joint_scores, level)
        )

    def _predict_scores(self, pixels: Array) -> tuple[FloatArray, FloatArray]:
        log_odds, stack = self._cascade.predict_log_odds(pixels)
        return log_odds, self._cascade.predict_joint_ratios(self._joint_forest, log_odds, stack)


def _load_cascade(layout: ChannelLayout, model: Mapping[str, Array]) -> tuple[Cascade, Forest]:
    """Return the model's cascade and its joint forest, after checking them against `layout`."""
    forests = [Forest.from_model(layout, model, stage) for stage in range(int(model["forests"]))]
    *part_forests, joint_forest = forests
    for stage, forest in enumerate(forests):
        expected = layout.joint_count if forest is joint_forest else layout.part_count
        if forest.output_count < expected:
            raise ValueError(f"forest {stage} needs {expected} outputs, got {forest.output_count}")
    joint_offsets = [
        JointOffset(int(joint), int(part), float(distance))
        for joint, part, distance in model["voters"]
    ]
    for offset in joint_offsets:
        if not (0 <= offset.joint < layout.joint_count and 0 <= offset.part < layout.part_count):
            raise ValueError(f"{offset} is out of range for {layout}")
    weights = model["weights"].reshape(layout.part_count * ANGLE_COUNT, FILTER_SIZE)
    filters = FilterBank(weights, model["biases"])
    return Cascade(layout, filters, joint_offsets, part_forests), joint_forest
