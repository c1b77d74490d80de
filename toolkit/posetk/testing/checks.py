"""The contract checks.

Each raises AssertionError with the offending values. Its docstring is shown with the failure, so
it says how to fix the component.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from posetk.components.base import Component
from posetk.components.model_files import read_model, save_model
from posetk.components.stages import VideoPostprocessor
from posetk.components.terms import Likelihood, Prior
from posetk.structures.estimate import Estimate
from posetk.structures.grid import Grid
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.testing.harness import ComponentHarness, get_batch_arrays, get_estimate_arrays
from posetk.typing import Array, BoolArray

CheckFunction = Callable[[ComponentHarness], None]

_RELATIVE_TOLERANCE = 1e-3
_ABSOLUTE_TOLERANCE = 0.02
_MAX_PROPOSAL_ERROR = 0.5
"""The mean absolute error of candidates' log ratios; a candidate may lie between a map's cells."""
_OUT_OF_BOUNDS_OFFSETS = (-90.0, 90.0, 150.0, -5000.0, 5000.0)
"""In pixels: across the image's border, and far beyond it."""


def check_shape_and_dtype(harness: ComponentHarness) -> None:
    """Return a NumPy array of floats with the shape of `batch.present`: a score for each part."""
    batch = harness.create_batch()
    scores = harness.score(batch)
    _assert_true(isinstance(scores, np.ndarray), f"expected an array, got {type(scores).__name__}")
    _assert_shape("scores", scores, batch.present.shape)
    _assert_true(scores.dtype.kind == "f", f"expected a float dtype, got {scores.dtype}")


def check_finite_scores(harness: ComponentHarness) -> None:
    """Guard divisions and logarithms. Return 0 for no evidence; only a prior may return -inf."""
    _assert_finite(harness, harness.score(harness.create_batch()))


def check_row_independence(harness: ComponentHarness) -> None:
    """Score each row independently: share no mean, maximum or state across the batch."""
    batch = harness.create_batch()
    scene = harness.create_scene()
    expected = np.concatenate([harness.score(batch[row], scene) for row in range(len(batch))])
    _assert_close("scores", harness.score(batch, scene), expected, "as when scored one at a time")


def check_absent_parts(harness: ComponentHarness) -> None:
    """Return `np.where(batch.present, scores, 0)`, and let no absent part affect a present one."""
    batch = harness.create_batch()
    scores = harness.score(batch)
    _assert_all("scores", scores, batch.present | (scores == 0), "0 for an absent part")
    moved = harness.create_batch()
    moved.centre[~moved.present] += 17
    moved.angle[~moved.present] += 1
    _assert_close("scores", harness.score(moved), scores, "as before the absent parts were moved")


def check_inputs_unchanged(harness: ComponentHarness) -> None:
    """Modify only copies: `batch.copy()`, `dataclasses.replace(estimate, ...)`, `photo.copy()`."""
    scene = harness.create_scene()
    if harness.is_term:
        batch = harness.create_batch()
        harness.score(batch, scene)
        actual = get_batch_arrays(batch)
        expected = get_batch_arrays(harness.create_batch())
    else:
        estimate = harness.create_estimate()
        harness.compute_estimates(scene, estimate)
        actual = get_estimate_arrays(estimate)
        expected = get_estimate_arrays(harness.create_estimate())
    actual["scene.photo"] = np.asarray(scene.photo)
    expected["scene.photo"] = np.asarray(harness.create_scene().photo)
    _assert_equal(actual, expected, "as before the call")


def check_determinism(harness: ComponentHarness) -> None:
    """Take random numbers from `scene.random()`, and keep no state between calls."""
    expected = {name: np.array(values) for name, values in harness.compute_outputs().items()}
    _assert_equal(harness.compute_outputs(), expected, "as in the previous call")


def check_out_of_bounds_parts(harness: ComponentHarness) -> None:
    """Parts may lie outside the image, which may be 1x1: read pixels with `scene.sample`."""
    batch = harness.create_batch()
    batch.centre[:] += np.resize(_OUT_OF_BOUNDS_OFFSETS, batch.centre.shape)
    one_pixel_scene = Scene(Image.new("RGB", (1, 1)), batch.skeleton, batch.skeleton.height)
    for scene in (harness.create_scene(), one_pixel_scene):
        _assert_finite(harness, harness.score(batch, scene))


def check_empty_batch(harness: ComponentHarness) -> None:
    """For no rows return shape (0, parts): avoid `max()` of an empty array and `reshape(n, -1)`."""
    batch = harness.create_batch()[:0]
    _assert_shape("scores", harness.score(batch), batch.present.shape)


def check_fast_paths(harness: ComponentHarness) -> None:
    """`part_map`, `propose`, `factors` and `scores_parts_apart` must agree with `score`."""
    term = harness.component
    if term.implements("factors"):
        batch = harness.create_batch()
        actual = term.factors().score(batch)
        _assert_close("factors().score", actual, harness.score(batch), "as from `score`")
    if term.implements("part_map"):
        _check_part_map(harness)
    if term.implements("propose"):
        _check_proposals(harness)
    if isinstance(term, Likelihood) and term.scores_parts_apart:
        _check_separability(harness)


def check_model_round_trip(harness: ComponentHarness) -> None:
    """Return everything that `fit` learns as plain arrays, and rebuild all state in `load`."""
    if not harness.component_type.implements("fit"):
        return
    original = harness.component
    path = harness.directory / "model.npz"
    save_model(path, original.name, harness.model)
    restored = harness.component_type(original.options, original.skeleton)
    restored.load(read_model(path, original.name, original.requires_finite_model)[0])
    _assert_equal(harness.compute_outputs(restored), harness.compute_outputs(), "as before saving")


def check_estimates(harness: ComponentHarness) -> None:
    """Return estimates from `objective.estimate` or `replace`, with probabilities in [0, 1]."""
    estimates = harness.compute_estimates()
    joint_count = len(harness.skeleton.joints)
    _assert_true(isinstance(estimates, list), f"expected a list, got {type(estimates).__name__}")
    for estimate in estimates:
        _assert_true(
            isinstance(estimate, Estimate), f"expected Estimate, got {type(estimate).__name__}"
        )
        _assert_true(len(estimate.pose) == 1, f"pose must have 1 row, got {len(estimate.pose)}")
        _assert_true(0 <= estimate.score <= 1, f"score must be in [0, 1], got {estimate.score}")
        _assert_shape("joints", estimate.joints, (joint_count, 2))
        for name in ("confidence", "visibility"):
            values = getattr(estimate, name)
            _assert_shape(name, values, (joint_count,))
            _assert_all(name, values, (values >= 0) & (values <= 1), "a value in [0, 1]")


def check_frame_sequence(harness: ComponentHarness) -> None:
    """Yield each frame once, in order. A tracker gives each person in a frame a distinct integer."""
    frames = harness.create_frames(harness.create_scene(), harness.create_estimate())
    expected_times = [frame.time for frame in frames]
    revised_frames = list(harness.component.revise_video(iter(frames)))
    times = [frame.time for frame in revised_frames]
    _assert_true(times == expected_times, f"expected frames at times {expected_times}, got {times}")
    if harness.component.assigns_track_ids:
        for frame in revised_frames:
            track_ids = [estimate.track_id for estimate in frame.estimates]
            integer_ids = {track_id for track_id in track_ids if isinstance(track_id, int)}
            _assert_true(len(integer_ids) == len(track_ids), f"a frame has track_ids {track_ids}")


def check_joint_round_trip(harness: ComponentHarness) -> None:
    """Joints must be recoverable from the parts. Check `width`, `mirror` and the endpoints' order."""
    skeleton = harness.skeleton
    joints = skeleton.joints_of(harness.create_batch()[0])
    batch = Batch.from_ends(skeleton, skeleton.compute_endpoints(joints), 1.0)
    _assert_close("joints", skeleton.joints_of(batch), joints, "as before conversion to parts")
    is_involution = skeleton.mirror_joints[skeleton.mirror_joints] == np.arange(
        len(skeleton.joints)
    )
    _assert_all("joints", np.array(skeleton.joints), is_involution, "at most one mirror pair")


_COMMON_CHECKS = {
    "results_repeat": check_determinism,
    "saved_models_load_the_same": check_model_round_trip,
}
_TERM_CHECKS = {
    "shapes_and_types": check_shape_and_dtype,
    "no_nan": check_finite_scores,
    "rows_are_independent": check_row_independence,
    "absent_parts_add_nothing": check_absent_parts,
    "inputs_are_untouched": check_inputs_unchanged,
    "parts_off_the_edge": check_out_of_bounds_parts,
    "empty_batches": check_empty_batch,
    "fast_paths_agree": check_fast_paths,
    **_COMMON_CHECKS,
}
_STAGE_CHECKS = {
    "estimates_are_well_formed": check_estimates,
    "inputs_are_untouched": check_inputs_unchanged,
    **_COMMON_CHECKS,
}
CHECKS: dict[str, Mapping[str, CheckFunction]] = {
    "representation": {
        "joints_survive_the_parts": check_joint_round_trip,
        "results_repeat": check_determinism,
    },
    "likelihood": _TERM_CHECKS,
    "prior": _TERM_CHECKS,
    "searcher": _STAGE_CHECKS,
    "postprocessor": _STAGE_CHECKS,
}
"""The checks of each kind, by their public names."""


def get_check_functions(component_type: type[Component]) -> Mapping[str, CheckFunction]:
    """Return the checks that apply to a component class, by their public names."""
    if issubclass(component_type, VideoPostprocessor):
        return {**CHECKS[component_type.kind], "frames_are_preserved": check_frame_sequence}
    return CHECKS[component_type.kind]


def _check_part_map(harness: ComponentHarness) -> None:
    scene = harness.create_scene()
    # Irregular angles and shifts, so that no sample point is halfway between two pixels.
    grid = Grid(
        scene.level(1),
        stride=4,
        angle=np.array([0.31, 2.17]),
        elongation=np.array([1, 0.83]),
        shift=np.array([[0.13, 0.29], [2.21, -1.87]]),
    )
    for part in (0, len(harness.skeleton.parts) - 1):
        expected = Likelihood.part_map(harness.component, scene, part, grid)
        actual = harness.component.part_map(scene, part, grid)
        _assert_close(f"part_map(part={part})", actual, expected, "as from `score`")


def _check_proposals(harness: ComponentHarness) -> None:
    scene = harness.create_scene()
    for index, candidates in enumerate(harness.component.propose(scene)):
        name = f"propose()[{index}].scores"
        _assert_shape(name, candidates.scores, candidates.batch.present.shape)
        errors = np.abs(candidates.scores - harness.score(candidates.batch, scene))
        mean_error = errors[candidates.batch.present].sum() / max(candidates.batch.present.sum(), 1)
        _assert_true(
            mean_error < _MAX_PROPOSAL_ERROR,
            f"{name} differ from `score` by {mean_error:.3g} on average; "
            f"the limit is {_MAX_PROPOSAL_ERROR}",
        )


def _check_separability(harness: ComponentHarness) -> None:
    scene = harness.create_scene()
    pose = harness.create_batch()[0]
    part_count = len(harness.skeleton.parts)
    single_parts = pose[np.zeros(part_count, int)]
    single_parts.present[:] = np.eye(part_count, dtype=bool)
    expected = np.diagonal(harness.score(single_parts, scene))
    _assert_close("scores", harness.score(pose, scene)[0], expected, "as for the part alone")


def _assert_true(condition: Any, message: str) -> None:
    """Like `assert`, but not removed by `python -O`."""
    if not condition:
        raise AssertionError(message)


def _assert_shape(name: str, values: Any, expected_shape: tuple[int, ...]) -> None:
    shape = np.shape(values)
    _assert_true(shape == expected_shape, f"{name} must have shape {expected_shape}, got {shape}")


def _assert_all(
    name: str, values: Array, is_valid: BoolArray, expectation: str, expected: Array | None = None
) -> None:
    """Report the first invalid element of `values`, with its counterpart in `expected`, if given."""
    if not is_valid.all():
        index = np.argwhere(~is_valid)[0].tolist()
        if expected is not None:
            expectation = f"{expected[*index]!s}, {expectation}"
        raise AssertionError(
            f"{name}{index} is {values[*index]!s}; expected {expectation} "
            f"({np.count_nonzero(~is_valid)} of {is_valid.size} elements fail)"
        )


def _assert_finite(harness: ComponentHarness, scores: Array) -> None:
    is_valid = np.isfinite(scores)
    if isinstance(harness.component, Prior):
        is_valid |= scores == -np.inf
    _assert_all("scores", scores, is_valid, "a finite value")


def _assert_close(name: str, actual: Array, expected: Array, expectation: str) -> None:
    _assert_shape(name, actual, np.shape(expected))
    is_close = np.isclose(
        actual, expected, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE, equal_nan=True
    )
    _assert_all(name, actual, is_close, expectation, expected)


def _assert_equal(
    actual: Mapping[str, Array], expected: Mapping[str, Array], expectation: str
) -> None:
    differing_names = sorted(actual.keys() ^ expected.keys())
    _assert_true(not differing_names, f"only one of two calls returned {differing_names[:1]}")
    for name, values in actual.items():
        _assert_shape(name, values, np.shape(expected[name]))
        is_equal = np.isclose(values, expected[name], rtol=0, atol=0, equal_nan=True)
        _assert_all(name, values, is_equal, expectation, expected[name])
