"""Video: identities against ByteTrack, steadiness, lag, and frame rate against MediaPipe."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import BENCHMARK_DIRECTORY, BenchmarkSettings, format_markdown_table
from scipy.optimize import linear_sum_assignment
from timing import capture_output, measure_seconds
from video_clips import FAST_PAN, HD_PAN, SLOW_PAN, Pan, Still, iter_stills, write_pan

import posetk
from posetk.ops import compute_pairwise_iou, xywh_to_corners
from posetk.structures.person import ANGLE_JOINTS
from posetk.typing import FloatArray

_MIN_IOU = 0.5
_SLOW_CLIP_COUNT = 12
_FAST_CLIP_COUNT = 48
"""The error ratio varies by about 0.12 between clips."""
_CLIP_FRAME_COUNT = 60
_SPEED_FRAME_COUNT = 300
_MAX_MEDIAN_ERROR = 0.2
"""In person sizes. A result that is further from the labels is somebody else."""


def measure_identities(settings: BenchmarkSettings) -> str:
    """Score the tracks on the MOT15 clips, and ByteTrack's on the same config's detections."""
    pipeline = posetk.load("default")
    rows: list[Sequence[object]] = [["clip", "tracker", "IDF1 (%)", "recall (%)", "id switches"]]
    for path in sorted(settings.data_directory.glob("tracks/*/*.mp4"))[: settings.max_count]:
        truth = np.loadtxt(path.with_suffix(".txt"), delimiter=",")
        systems = {
            "`tracking`": list(pipeline.process_video(path)),
            "ByteTrack": _run_bytetrack(settings, list(pipeline.process_video(path, track=False))),
        }
        for name, results in systems.items():
            rows.append([f"{path.stem} ({path.parent.name})", name, *score_tracks(truth, results)])
    return format_markdown_table(rows)


def measure_steadiness(settings: BenchmarkSettings) -> str:
    """Compare angle jitter in slow pans and joint error in fast ones, with and without tracking."""
    pipeline = posetk.load("default")
    changes: dict[bool, list[FloatArray]] = {False: [], True: []}
    errors: dict[bool, list[FloatArray]] = {False: [], True: []}
    for truth in _iter_clips(settings, SLOW_PAN, _SLOW_CLIP_COUNT, _CLIP_FRAME_COUNT):
        for track in changes:
            people = _find_labeled_person(pipeline, truth, track)
            angles = [
                [(person.angles or {}).get(name, np.nan) for name in ANGLE_JOINTS]
                for person in people
            ]
            changes[track].append(np.abs(np.diff(angles, axis=0)).ravel())
    for truth in _iter_clips(settings, FAST_PAN, _FAST_CLIP_COUNT, _CLIP_FRAME_COUNT):
        for track in errors:
            errors[track] += map(
                _compute_errors, _find_labeled_person(pipeline, truth, track), truth
            )

    jitter = [np.nanpercentile(np.concatenate(values), 95) for values in changes.values()]
    paired_errors = np.array([np.concatenate(values) for values in errors.values()])
    is_reported = np.isfinite(paired_errors)
    measures = {
        "angle change between frames in a slow pan, 95th percentile (°)": jitter,
        "mean joint error in a fast pan (% of the person's size)": 100
        * paired_errors[:, is_reported.all(0)].mean(1),
        "labeled joints reported in a fast pan (%)": 100 * is_reported.mean(1),
    }
    rows = [
        [name, f"{untracked:.2f}", f"{tracked:.2f}", f"{tracked / untracked:.2f}"]
        for name, (untracked, tracked) in measures.items()
    ]
    return format_markdown_table([["measure", "`--no-track`", "tracked", "ratio"], *rows])


def measure_frame_rate(settings: BenchmarkSettings) -> str:
    """Time one person at 720p, decoding included, after a warm-up pass."""
    pipeline = posetk.load("default")
    rows: list[Sequence[object]] = [["system", "frames per second", "throughput ratio"]]
    for truth in _iter_clips(settings, HD_PAN, 1, _SPEED_FRAME_COUNT):
        path = truth[0].path
        command = [
            settings.mediapipe_python,
            str(BENCHMARK_DIRECTORY / "video_peers.py"),
            "mediapipe",
            str(path),
        ]
        peer = json.loads(capture_output(command))
        if peer["found"] < 1:
            raise RuntimeError(
                f"MediaPipe found the person in only {peer['found']:.0%} of the frames"
            )

        def time_pipeline(track: bool, path: Path = path) -> float:
            return _SPEED_FRAME_COUNT / measure_seconds(
                lambda: list(pipeline.process_video(path, track=track))
            )

        time_pipeline(track=True)
        rates = {
            "`default`": time_pipeline(track=True),
            "`default --no-track`": time_pipeline(track=False),
            "MediaPipe, video mode": peer["fps"],
        }
        rows += [[name, f"{fps:.0f}", f"{fps / peer['fps']:.2f}"] for name, fps in rates.items()]
    return format_markdown_table(rows)


def score_tracks(truth: FloatArray, results: Sequence[posetk.Result]) -> tuple[float, float, int]:
    """Return IDF1 and recall in percent, and the id switches, against MOTChallenge rows.

    A row whose flag is 0 is ignored, together with the result that matches it.
    """
    overlap_counts: Counter[tuple[int, int | None]] = Counter()
    latest_ids: dict[int, int | None] = {}
    reported_count = 0
    matched_count = 0
    switch_count = 0
    for frame_number, result in enumerate(results, start=1):
        rows = truth[truth[:, 0] == frame_number]
        true_ids = rows[:, 1].astype(int).tolist()
        track_ids = [person.track_id for person in result.people]
        true_corners = (xywh_to_corners(rows[:, 2:6]) - 1).clip(
            0, np.array([result.width, result.height] * 2)
        )
        boxes = np.array([person.box for person in result.people]).reshape(-1, 4)
        iou = compute_pairwise_iou(true_corners, xywh_to_corners(boxes))
        gains = np.zeros_like(iou)
        for row, column in np.argwhere(iou >= _MIN_IOU).tolist():
            overlap_counts[true_ids[row], track_ids[column]] += bool(rows[row, 6])
            # As in CLEAR MOT, an existing match is kept for as long as it overlaps.
            gains[row, column] = iou[row, column] + (
                latest_ids.get(true_ids[row]) == track_ids[column]
            )
        reported_count += len(track_ids)
        for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
            if gains[row, column] and not rows[row, 6]:
                reported_count -= 1
            elif gains[row, column]:
                matched_count += 1
                switch_count += (
                    latest_ids.get(true_ids[row], track_ids[column]) != track_ids[column]
                )
                latest_ids[true_ids[row]] = track_ids[column]

    all_track_ids = {track_id for _, track_id in overlap_counts}
    table = np.array(
        [
            [overlap_counts[true_id, track_id] for track_id in all_track_ids]
            for true_id in latest_ids
        ]
    )
    identified_count = table[linear_sum_assignment(table, maximize=True)].sum()
    true_count = np.count_nonzero(truth[:, 6])
    idf1 = 2 * identified_count / (true_count + reported_count)
    return round(100 * idf1, 1), round(100 * matched_count / true_count, 1), switch_count


def _run_bytetrack(
    settings: BenchmarkSettings, results: Sequence[posetk.Result]
) -> list[posetk.Result]:
    fps = (len(results) - 1) / (results[-1].time or 1)
    output = capture_output(
        [
            settings.bytetrack_python,
            str(BENCHMARK_DIRECTORY / "video_peers.py"),
            "bytetrack",
            str(fps),
        ],
        stdin="\n".join(result.to_json() for result in results),
    )
    return [posetk.Result.model_validate_json(line) for line in output.splitlines()]


def _iter_clips(
    settings: BenchmarkSettings, pan: Pan, clip_count: int, frame_count: int
) -> Iterator[list[Still]]:
    """Write pans over the first test images, one at a time, and yield the truth of each."""
    stills = iter_stills(settings.data_directory / "everyday-test.json", settings.data_directory)
    with TemporaryDirectory() as directory:
        for still in islice(stills, settings.limit_count(clip_count)):
            yield write_pan(still, pan, frame_count, Path(directory) / "pan.mp4")


def _find_labeled_person(
    pipeline: posetk.Pipeline, truth: list[Still], track: bool
) -> list[posetk.Person]:
    """Return the labeled person in each frame; one without joints where they were not found."""
    people = []
    results = pipeline.process_video(truth[0].path, track=track, angles=True)
    for result, still in zip(results, truth, strict=True):
        errors = [
            np.median(np.nan_to_num(_compute_errors(person, still), nan=1))
            for person in result.people
        ]
        is_found = min(errors, default=1) < _MAX_MEDIAN_ERROR
        people.append(result.people[np.argmin(errors)] if is_found else posetk.Person(joints={}))
    return people


def _compute_errors(person: posetk.Person, still: Still) -> FloatArray:
    """Return the error of each labeled joint in person sizes; NaN if it is not reported."""
    positions = person.to_array(list(still.joints))[:, :2]
    return np.linalg.norm(positions - np.array(list(still.joints.values())), axis=1) / still.size
