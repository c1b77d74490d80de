"""Joint heatmaps as a likelihood term: a part scores the log ratios at its ends."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from posetk.components.terms import Likelihood
from posetk.structures.estimate import VISIBILITY_THRESHOLD, JointBeliefs
from posetk.structures.grid import Candidates
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.topdown.estimator import PersonPrediction, TopDownEstimator
from posetk.topdown.keypoints import KeypointPrediction
from posetk.topdown.options import TopDownOptions
from posetk.typing import BoolArray, FloatArray, IntArray

_NO_DETECTION_LOG_RATIO = np.float32(-6)
_MIN_IN_IMAGE = 0.3
"""A joint that is less probable than this to be inside the image is not reported."""
_MIN_IN_IMAGE_AT_EDGE = 0.5
"""The same for a hidden joint within one heatmap cell of the image's edge."""
_MIN_PEAK_MASS = 0.05
_HEATMAP_BORDER_CELLS = 1.0
"""A hidden joint this near to its heatmap's outermost cells lies somewhere outside the crop."""
_SCALE_RATIO_RANGE = (1 / 3, 8.0)
"""Bounds of the scale estimated from the joints, over that estimated from the box."""


class _SceneState(NamedTuple):
    people: list[PersonPrediction]
    part_centers: FloatArray
    """(people, P, 2) by the highest peaks."""


class TopDownLikelihood(Likelihood):
    """A likelihood that detects people and predicts joint heatmaps for each.

    A subclass assigns `estimator` before the first scene. Because it proposes candidates, this term
    decides who is present; the searcher chooses among the peaks.
    """

    options: TopDownOptions
    knows_sides = True
    estimator: TopDownEstimator

    def score(self, scene: Scene, batch: Batch) -> FloatArray:
        """Return (N, P) log ratios, each row's from the heatmaps of the nearest person."""
        state = self._get_state(scene)
        scores = batch.present * _NO_DETECTION_LOG_RATIO
        if not state.people:
            return scores
        person_indices = self._find_nearest_people(state, batch)
        parts = np.flatnonzero(batch.present.any(0))
        ends = batch.ends()[:, parts]
        joints = self.skeleton.end_joints[parts]
        for index in set(person_indices.tolist()):
            prediction = state.people[index].keypoints
            rows = np.flatnonzero(person_indices == index)
            # The two joints of an end are taken to be as far apart as their highest peaks.
            peaks = prediction.peaks[joints, 0]
            offsets = (peaks - peaks[:, :, ::-1]) / 2
            points = ends[rows, :, :, None] + np.where(np.isnan(offsets), 0, offsets)
            log_ratios = prediction.log_ratios.sample_points(joints, points)
            scores[rows[:, None], parts] = (log_ratios * self._joint_weights[parts]).sum((2, 3))
        return scores * batch.present

    def propose(self, scene: Scene) -> list[Candidates]:
        """Propose each part between every peak of its start and every peak of its end."""
        skeleton = self.skeleton
        ranks = self._peak_ranks
        proposals = []
        for person in self._get_state(scene).people:
            prediction = person.keypoints
            ends = prediction.peaks[skeleton.end_joints, ranks].mean(3)
            batch = Batch.from_ends(skeleton, ends, self._estimate_scale(prediction))
            log_ratios = prediction.peak_log_ratios[skeleton.end_joints, ranks]
            proposals.append(Candidates(batch, (log_ratios * self._joint_weights).sum((2, 3))))
        return proposals

    def beliefs(self, scene: Scene, pose: Batch) -> JointBeliefs | None:
        """Take a joint's confidence as its heatmap's mass within the skeleton's PCK radius."""
        state = self._get_state(scene)
        if not state.people:
            return None
        prediction, score, box = state.people[self._find_nearest_people(state, pose)[0]]
        skeleton = self.skeleton
        is_landmark = skeleton.landmark_joints[:, None]
        landmarks = np.where(is_landmark, prediction.peaks[:, 0], np.nan)
        joints = np.where(is_landmark, landmarks, skeleton.joints_of(pose)[0])
        unknown = _find_unknown_joints(scene, prediction, joints)
        radius = skeleton.compute_pck_radius(np.where(unknown[:, None], np.nan, joints)[None])[0]
        confidence = prediction.compute_mass_near(joints, radius)
        is_predicted = np.isfinite(prediction.peaks[:, 0, 0])
        confidence, visibility = np.where(is_predicted, [confidence, prediction.visibility], np.nan)
        return JointBeliefs(landmarks, confidence, visibility, unknown & is_predicted, score, box)

    @cached_property
    def _peak_ranks(self) -> IntArray:
        """(peaks ** 2, 1, 2, 1) every pair of ranks for a part's start and end."""
        peak_count = self.options.peaks
        return np.column_stack(np.divmod(np.arange(peak_count**2), peak_count))[:, None, :, None]

    @cached_property
    def _joint_weights(self) -> FloatArray:
        """(P, 2, 2). Each end of a part reads two joints, or one twice; each joint counts once."""
        joints = self.skeleton.end_joints
        return (1 / np.bincount(joints.ravel())[joints]).astype(np.float32)

    def _get_state(self, scene: Scene) -> _SceneState:
        def compute_state() -> _SceneState:
            people = self.estimator.estimate_people(scene)
            joints = self.skeleton.end_joints
            centers = [person.keypoints.peaks[joints, 0].mean((1, 2)) for person in people]
            return _SceneState(people, np.array(centers))

        return scene.derive(self, compute_state)

    def _find_nearest_people(self, state: _SceneState, batch: Batch) -> IntArray:
        """Return the (N,) index of the person whose parts are nearest to each row's present ones."""
        if len(state.people) == 1:
            return np.zeros(len(batch), np.intp)
        parts = batch.present.any(0)
        distances = np.abs(batch.centre[:, None, parts] - state.part_centers[:, parts]).sum(3)
        return np.nansum(distances * batch.present[:, None, parts], 2).argmin(1)

    def _estimate_scale(self, prediction: KeypointPrediction) -> float:
        joints = np.where(prediction.in_image[:, None] > 0.5, prediction.peaks[:, 0], np.nan)
        joint_scale = self.skeleton.estimate_scale(joints[None])[0]
        box_scale = prediction.detection.longer_side / self.skeleton.height
        min_ratio, max_ratio = _SCALE_RATIO_RANGE
        if joint_scale > min_ratio * box_scale:
            return min(joint_scale, max_ratio * box_scale)
        return box_scale


def _find_unknown_joints(
    scene: Scene, prediction: KeypointPrediction, joints: FloatArray
) -> BoolArray:
    """Return which of (J, 2) `joints` are outside the image or the crop, or were not located."""
    planes = prediction.log_ratios
    is_hidden = prediction.visibility < VISIBILITY_THRESHOLD
    edge_distances = np.minimum(joints, (scene.width, scene.height) - joints).min(1)
    at_edge = is_hidden & (edge_distances < planes.step)
    is_outside = prediction.in_image < np.where(at_edge, _MIN_IN_IMAGE_AT_EDGE, _MIN_IN_IMAGE)
    cells = (joints - planes.origin) / planes.step
    border_distances = np.minimum(cells, np.array(planes.values.shape[:0:-1]) - 1 - cells).min(1)
    is_outside |= is_hidden & (border_distances < _HEATMAP_BORDER_CELLS)
    return is_outside | (prediction.peak_masses.max(1) < _MIN_PEAK_MASS)
