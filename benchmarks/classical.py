"""The accuracy of `pictorial`, `rectified` and `classic`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import BenchmarkSettings, format_markdown_table
from scoring import System, create_skin_system, evaluate_peer, format_cell, measure_ablation
from timing import capture_output

from posetk.config import read_config
from posetk.evaluation import compute_differences
from posetk.evaluation.matching import match_predictions
from posetk.evaluation.predictions import collect_predictions
from posetk.training.trainer import train_components

_PERSON_HEIGHTS = {"People": 150, "LSP": 150, "hidden": 150, "covered": 150}
_CONFIGS = ("pictorial", "rectified", "classic")
_METRICS = {
    "People": ["pcp"],
    "LSP": ["pcp"],
    "hidden": ["pcp"],
    "covered": ["pcp"],
    "Buffy": ["pcp", "stickmen_overall"],
    "everyday": ["pcp"],
}
_PEERS = {"Yang and Ramanan": "yang-ramanan", "Pishchulin et al.": "pishchulin-2013"}


def measure_accuracy(settings: BenchmarkSettings) -> str:
    """Compare the three configs with the peers that use no neural network."""
    rows = [["set", "metric", *(f"`{name}`" for name in _CONFIGS), "gain of `rectified`", *_PEERS]]
    for test_set, metrics in _METRICS.items():
        height = _PERSON_HEIGHTS.get(test_set)
        results = {name: System(name).evaluate(settings, test_set, height) for name in _CONFIGS}
        peers = [evaluate_peer(settings, peer, test_set) for peer in _PEERS.values()]
        gains = compute_differences(results["pictorial"], results["rectified"])
        for metric in metrics:
            cells = [format_cell(result, metric) for result in results.values()]
            peer_cells = [format_cell(result, metric) for result in peers]
            rows.append([test_set, f"`{metric}`", *cells, str(gains[metric]), *peer_cells])
    return format_markdown_table(rows)


def measure_false_positives(settings: BenchmarkSettings) -> str:
    """Return `found` on the images of nobody, for each config without a neural network."""
    rows = [["`found` on backgrounds", "`--person-height 150`", "no height"]]
    for name in ("partial", *_CONFIGS):
        results = (System(name).evaluate(settings, "backgrounds", height) for height in (150, None))
        rows.append([f"`{name}`", *(format_cell(result, "found") for result in results)])
    return format_markdown_table(rows)


def measure_rectified_parts(settings: BenchmarkSettings) -> str:
    """Return the share of the parts marked `rectified` that have a joint labeled as hidden."""
    source = System("rectified").create_source(settings, "LSP", _PERSON_HEIGHTS["LSP"])
    skeleton = source.load_skeleton()
    predictions = collect_predictions(source.dataset, skeleton, source.iter_results())
    # Each image has one labeled person. Matching converts the labels to the results' sides.
    visibilities = match_predictions(source.dataset, skeleton, predictions).true_visibility
    has_hidden_joint: dict[bool, list[bool]] = {True: [], False: []}
    for result, visibility in zip(source.iter_results(), visibilities, strict=True):
        for name, part in result.people[0].parts.items() if result.people else ():
            joints = skeleton.end_joints[skeleton.parts.index(name)]
            has_hidden_joint[part.source == "rectified"].append((visibility[joints] == 0).any())
    rows = [
        [label, f"{len(flags):,}", f"{100 * np.mean(flags):.1f}"]
        for label, flags in zip(("`rectified`", "others"), has_hidden_joint.values(), strict=True)
    ]
    return format_markdown_table([["parts", "count", "with a hidden joint (%)"], *rows])


def measure_imported(settings: BenchmarkSettings) -> str:
    """Fit a rectifier to MediaPipe's errors on training images, and test it."""
    train_sets = [
        settings.read_dataset(f"{name}:trainval") for name in ("lsp", "everyday-train.json")
    ]
    image_paths = [example.path for dataset in train_sets for example in dataset.examples]
    rows = [["set", "metric", "MediaPipe", "with `occlusion_gpr`"]]
    with TemporaryDirectory() as directory:
        results_path = Path(directory, "mediapipe.jsonl")
        results_path.write_text(capture_output(settings.build_mediapipe_command(image_paths)))
        config = {
            "representation": "full_body",
            "searcher": {"imported": {"results": results_path}},
            "postprocessors": "occlusion_gpr",
        }
        config_path = train_components(read_config(config), train_sets, Path(directory))
        for test_set in ("LSP", "covered", "everyday"):
            peer_path = settings.get_peer_path("mediapipe", test_set)
            rectified = System(config_path, [f"searcher.imported.results={peer_path}"])
            results = [
                system.evaluate(settings, test_set) for system in (System(peer_path), rectified)
            ]
            for metric in ("limb_pcp", "hidden_auc"):
                cells = (format_cell(result, metric) for result in results)
                rows.append([test_set, f"`{metric}`", *cells])
    return format_markdown_table(rows)


def measure_classic_ablation(settings: BenchmarkSettings) -> str:
    """Return what each component adds to `classic` on validation images."""
    classic = System("classic")
    overrides = {
        "`hog` for `boosted`": ["likelihoods.boosted.enabled=false", "likelihoods.hog.weight=0.7"],
        "without `boundary`": ["likelihoods.boundary.enabled=false"],
        "without `interpart`": ["likelihoods.interpart.enabled=false"],
        "without `separation`": ["priors.separation.enabled=false"],
        "without `occlusion_gpr`": ["postprocessors.occlusion_gpr.enabled=false"],
    }
    variants = {label: classic.add_overrides(*items) for label, items in overrides.items()}
    variants["with the `skin` example"] = create_skin_system("classic")
    return measure_ablation(settings, classic, variants, "pcp", ["lsp:val", "people:trainval"], 150)
