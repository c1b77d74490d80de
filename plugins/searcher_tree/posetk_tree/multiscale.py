"""Dense search over scales: ranking and non-maximum suppression of the people found."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import posetk
from posetk.ops import compute_pairwise_iom, suppress_non_maxima
from posetk.typing import FloatArray
from posetk_tree.dense import DenseSearch, create_part_grid
from posetk_tree.options import TreeOptions

_MIN_PART_FRACTION = 0.5
"""Configurations with a smaller fraction of the parts are too easily found in clutter."""
_TRUNCATION_EXPONENT = 0.7
"""The ranking score divides the log ratio by the fraction of parts present, to this power."""
_TRUNK_MARGIN = 0.09
"""Of the person's height: the margin of the box around the head and torso."""
_SHARED_PART_DISTANCE = 0.08
"""Of the better person's height: parts whose centers are nearer than this share their evidence."""


class _Detection(NamedTuple):
    ranking_score: float
    trunk_box: FloatArray
    variations: posetk.Batch


class MultiscaleSearch:
    """The dense search of one scene, at every scale that `options` allow."""

    def __init__(
        self,
        scene: posetk.Scene,
        objective: posetk.Objective,
        proposers: Sequence[posetk.Likelihood],
        factors: posetk.TreeFactors,
        options: TreeOptions,
    ) -> None:
        self._scene = scene
        self._objective = objective
        self._proposers = proposers
        self._factors = factors
        self._options = options
        self._scales = scene.scales(options.smallest, options.largest)
        self._cut_off = options.cut_off
        if options.cut_off is not None and len(self._scales) == 1:
            # A positive value only serves to keep smaller scales from winning.
            self._cut_off = min(options.cut_off, 0)
        self._best_ranking_score = -np.inf

    def find_people(self, alternative_count: int) -> list[posetk.Batch]:
        """Return one batch for each person, best first.

        Row 0 is the best configuration. The other rows each move one subtree to one of up to
        `alternative_count` other positions.
        """
        # Large scales are cheap and usually win, so searching them first prunes the others.
        detections = [
            detection
            for scale in reversed(self._scales)
            for detection in self._search_scale(scale, alternative_count)
        ]
        detections = [d for d in detections if d.ranking_score >= self._min_ranking_score]
        detections.sort(key=lambda detection: -detection.ranking_score)
        boxes = np.reshape([detection.trunk_box for detection in detections], (-1, 4))
        kept = suppress_non_maxima(compute_pairwise_iom(boxes, boxes), self._options.overlap)
        return [detections[index].variations for index in kept]

    def suppress_shared_evidence(self, people: list[posetk.Estimate]) -> list[posetk.Estimate]:
        """Drop each of the ranked `people` who reaches `runner_up` only on better people's parts.

        Such a person is a second fit to the same limbs. If the last one is dropped, so would be
        those beyond `max_people`, and the scene is no longer marked as truncated.
        """
        if len(people) < 2:
            return people
        kept = people[:1]
        best_score = self.compute_ranking_score(kept[0].pose, kept[0].log_ratio)
        for person in people[1:]:
            better = posetk.Batch.concatenate([other.pose for other in kept])
            offsets = person.pose.centre[0, :, None, None] - better.centre
            radii = _SHARED_PART_DISTANCE * better.skeleton.height * better.scale[:, None]
            is_shared = ((np.linalg.norm(offsets, axis=3) < radii) & better.present).any((1, 2))
            log_ratio = person.log_ratio - person.evidence[is_shared].clip(0).sum()
            score = self.compute_ranking_score(person.pose, log_ratio)
            if not is_shared.any() or score >= self._options.runner_up * best_score:
                kept.append(person)
        self._scene.truncated &= kept[-1] is people[-1]
        return kept

    def compute_ranking_score(self, pose: posetk.Batch, log_ratio: float) -> float:
        """Return the score that orders people across scales.

        It extrapolates a truncated person's `log_ratio` toward the absent parts. Otherwise a
        smaller configuration whose legs match clutter would outrank it.
        """
        part_fraction = pose.present[0].mean()
        size_bonus = self._compute_size_bonus(pose.scale[0])
        return float(log_ratio / part_fraction**_TRUNCATION_EXPONENT + size_bonus)

    def _compute_size_bonus(self, scale: float) -> float:
        return self._options.size_bonus * np.log2(scale / self._scales[0])

    @property
    def _min_ranking_score(self) -> float:
        best = self._best_ranking_score
        return self._options.runner_up * best if best > 0 else best

    def _create_search(self, scale: float) -> DenseSearch:
        options = self._options
        skeleton = self._scene.skeleton
        level = self._scene.level(scale)
        grids = [
            create_part_grid(level, options.stride, length, options.angles, options.elongations)
            for length in skeleton.lengths.tolist()
        ]

        def compute_part_map(part: int) -> FloatArray:
            return self._objective.part_map(self._scene, part, grids[part], self._proposers)

        return DenseSearch(
            skeleton, grids, compute_part_map, self._factors, options.absence, self._cut_off
        )

    def _search_scale(self, scale: float, alternative_count: int) -> list[_Detection]:
        """Return up to `max_people` + 1 people; the last one shows that the limit was reached."""
        search = self._create_search(scale)
        part_count = len(search.skeleton.parts)
        trunk_parts = np.flatnonzero(~search.skeleton.paired_parts).tolist()
        detections: list[_Detection] = []
        kept_boxes = np.empty((0, 4))
        for score, root_state in search.find_roots(self._options.threshold):
            if len(detections) > self._options.max_people or not self._can_rank(score, scale):
                break
            # Most roots duplicate a better one, and the trunk alone shows that.
            trunk = search.create_batch([search.backtrack(0, root_state, trunk_parts)])
            box = _compute_trunk_box(trunk)
            if (compute_pairwise_iom(box[None], kept_boxes) > self._options.overlap).any():
                continue
            states = search.backtrack(0, root_state)
            if len(states) < _MIN_PART_FRACTION * part_count:
                continue
            kept_boxes = np.vstack([kept_boxes, box])
            log_ratio = score - (self._cut_off or 0) * (part_count - len(states))
            ranking_score = self.compute_ranking_score(search.create_batch([states]), log_ratio)
            self._best_ranking_score = max(self._best_ranking_score, ranking_score)
            if ranking_score >= self._min_ranking_score:
                variations = search.create_variations(states, alternative_count)
                detections.append(_Detection(ranking_score, box, variations))
        return detections

    def _can_rank(self, score: float, scale: float) -> bool:
        """Whether an upper bound on a root's ranking score reaches the `runner_up` fraction."""
        if self._cut_off is not None or self._options.absence is not None:
            max_absent_count = (1 - _MIN_PART_FRACTION) * len(self._scene.skeleton.parts)
            score += max(-(self._cut_off or 0), 0) * max_absent_count
            score = max(score, score / _MIN_PART_FRACTION**_TRUNCATION_EXPONENT)
        return score + self._compute_size_bonus(scale) >= self._min_ranking_score


def _compute_trunk_box(trunk: posetk.Batch) -> FloatArray:
    """Return the corners of the box around the present parts of a batch of one, with a margin."""
    points = trunk.ends()[trunk.present].reshape(-1, 2)
    margin = _TRUNK_MARGIN * trunk.skeleton.height * trunk.scale[0]
    return np.concatenate([points.min(0) - margin, points.max(0) + margin])
