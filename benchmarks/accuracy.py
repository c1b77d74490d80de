"""The accuracy and calibration of `default` and `accurate`."""

import numpy as np
from common import BenchmarkSettings, format_markdown_table
from scoring import System, evaluate_peer, format_cell, measure_ablation

from posetk.evaluation import format_metric
from posetk.evaluation.sources import PredictionSource
from posetk.formats.paths import ImagePathIndex
from posetk.metrics.classification import compute_calibration_error
from posetk.ops import (
    compute_box_areas,
    compute_pairwise_intersection,
    compute_pairwise_iou,
    xywh_to_corners,
)

_CONFIGS = ("default", "accurate")
_PEERS = {"MoveNet": "movenet", "MediaPipe": "mediapipe", "Yang et al. 2016": "yang-2016"}
_METRICS = {
    "groups": ["oks_ap"],
    "LSP": ["limb_pcp", "pcp", "pck", "hidden_pck", "hidden_auc"],
    "People": ["limb_pcp", "pcp"],
    "everyday": ["limb_pcp", "oks_ap", "hidden_auc"],
    "covered": ["limb_pcp", "hidden_pck", "hidden_auc"],
    "Buffy": ["limb_pcp", "stickmen_overall"],
    "backgrounds": ["found"],
}
_INAPPLICABLE_METRICS = {
    "movenet": {"pcp", "stickmen_overall"},
    "mediapipe": {"pcp", "stickmen_overall", "oks_ap"},
}
"""The metrics that need joints of the head or the face which a peer's stored results lack."""
_MIN_IOU_OF_OVERLAP = 0.1
_MIN_IOU_OF_FOUND = 0.3
_MIN_IOU_OF_PERSON = 0.5
_MAX_FRACTION_IN_CROWD = 0.5


def measure_accuracy(settings: BenchmarkSettings) -> str:
    """Compare both configs, without hints, with the peers that use a neural network."""
    rows = [["set", "metric", *(f"`{name}`" for name in _CONFIGS), *_PEERS]]
    for test_set, metrics in _METRICS.items():
        results = {name: System(name).evaluate(settings, test_set) for name in _CONFIGS}
        peers = {peer: evaluate_peer(settings, peer, test_set) for peer in _PEERS.values()}
        for metric in metrics:
            cells = (
                "" if metric in _INAPPLICABLE_METRICS.get(name, ()) else format_cell(result, metric)
                for name, result in (results | peers).items()
            )
            rows.append([test_set, f"`{metric}`", *cells])
    return format_markdown_table(rows)


def measure_detection(settings: BenchmarkSettings) -> str:
    """Score the boxes and the people's scores on the group images."""
    systems = {f"`{name}`": System(name) for name in _CONFIGS}
    systems["MoveNet"] = System(settings.get_peer_path("movenet", "groups"))
    rows = [["groups", "`people_found`", "`box_iou`", "`score_ece`"]]
    for label, system in systems.items():
        metrics = _compute_box_metrics(system.create_source(settings, "groups"))
        rows.append([label, *(format_metric(name, value) for name, value in metrics.items())])
    return format_markdown_table(rows)


def measure_calibration(settings: BenchmarkSettings) -> str:
    """Return the expected calibration errors of the joints' two probabilities."""
    metrics = ("confidence_ece", "visibility_ece")
    rows = [["set", *(f"`{metric}`, `{name}`" for metric in metrics for name in _CONFIGS)]]
    for test_set in ("groups", "LSP", "People", "everyday", "covered", "Buffy"):
        results = [System(name).evaluate(settings, test_set) for name in _CONFIGS]
        cells = (format_cell(result, metric) for metric in metrics for result in results)
        rows.append([test_set, *cells])
    return format_markdown_table(rows)


def measure_default_ablation(settings: BenchmarkSettings) -> str:
    """Return what each step adds to `default`, or would add, on validation images."""
    default = System("default")
    overrides = {
        "without the second pass": "likelihoods.heatmap.reframe=100",
        "one peak per joint, so without `kinematic`": "likelihoods.heatmap.peaks=1",
        "with `boundary`": "likelihoods.boundary.weight=0.2",
        "with `occlusion_gpr`": "postprocessors.occlusion_gpr={}",
    }
    variants = {label: default.add_overrides(override) for label, override in overrides.items()}
    return measure_ablation(settings, default, variants, "limb_pcp", ["lsp:val"])


def _compute_box_metrics(source: PredictionSource) -> dict[str, float]:
    """Return `people_found`, `box_iou` and `score_ece`, which docs/results.md defines."""
    results = ImagePathIndex((str(result.image), result) for result in source.iter_results())
    best_ious: list[float] = []
    scores: list[float] = []
    is_person: list[bool] = []
    for example in source.dataset.examples:
        result = results.get(example.path)
        if result is None or result.error:
            raise RuntimeError(f"{source.label}: no result for {example.path}")
        reported = xywh_to_corners(np.array([p.box for p in result.people]).reshape(-1, 4))
        labeled_boxes = np.array([person.box for person in example.people]).reshape(-1, 4)
        annotated = xywh_to_corners(np.concatenate([labeled_boxes, example.unlabeled_boxes]))
        ious = compute_pairwise_iou(annotated, reported)
        best_ious.extend(ious[: len(labeled_boxes)].max(1, initial=0))

        is_matched = ious.max(0, initial=0) > _MIN_IOU_OF_PERSON
        crowd_overlaps = compute_pairwise_intersection(
            xywh_to_corners(example.crowd_boxes), reported
        ).max(0, initial=0)
        is_in_crowd = crowd_overlaps > _MAX_FRACTION_IN_CROWD * compute_box_areas(reported)
        is_scored = is_matched | ~is_in_crowd
        scores.extend(np.array([person.score for person in result.people])[is_scored])
        is_person.extend(is_matched[is_scored])

    overlaps = np.array(best_ious)
    return {
        "people_found": 100 * float(np.mean(overlaps > _MIN_IOU_OF_FOUND)),
        "box_iou": 100 * float(np.median(overlaps[overlaps > _MIN_IOU_OF_OVERLAP])),
        "score_ece": compute_calibration_error(np.array(scores), np.array(is_person)),
    }
