import weakref

import numpy as np
import pytest

import posetk
from posetk.components import VideoPostprocessor
from posetk.config import read_config
from posetk.io.frames import Frame
from posetk.pipeline import build_components
from posetk.video import load_video_postprocessors, process_sequence, sequence

FPS = 10
FRAME_COUNT = 64
LOST_FRAMES = (0, 18, 19)
TRACKER_SOURCE = """
import dataclasses, posetk
from posetk.components import VideoPostprocessor

class ByRank(VideoPostprocessor):
    name = "by_rank"
    assigns_track_ids = True

    def revise_video(self, frames):
        yield from frames

@posetk.hookimpl
def register_postprocessors():
    return [ByRank]
"""


def load_postprocessors(overrides=(), plugins=()):
    config = read_config("partial", overrides, plugins)
    return load_video_postprocessors(config, build_components(config))


@pytest.fixture
def run_sequence(monkeypatch, standing_joints, make_estimate, draw_scene):
    """Processes a scripted video in 2-second segments, and lists the frames that are estimated."""
    monkeypatch.setattr(sequence, "SEGMENT_SECONDS", 2.0)
    monkeypatch.setattr(sequence, "WARM_UP_SECONDS", 1.0)

    def generate_frames():
        for index in range(FRAME_COUNT):
            if index in LOST_FRAMES:
                frame = Frame(index, index / FPS, error="damaged")
            else:
                frame = Frame(index, index / FPS, lazy_image=object())
            run.live_frames.add(frame)
            yield frame

    def estimate_frame(frame, predicted_boxes):
        run.estimated_indices.append(frame.index)
        index = frame.index
        # Red leaves early, green is hidden across a segment boundary, and blue comes late.
        is_present = {
            "red": index < 12,
            "green": index > 3 and not 37 < index < 46,
            "blue": index > 50,
        }
        noise = np.random.default_rng(index).normal(0, 1, standing_joints.shape)
        people = [
            (standing_joints + noise + np.array([100 + 200 * position + index, 120]), color)
            for position, color in enumerate(is_present)
            if is_present[color]
        ]
        return draw_scene(people), [make_estimate(joints) for joints, _ in people]

    def create_result(scene, estimates):
        return posetk.Result(people=[estimate.to_person(scene) for estimate in estimates])

    def run(postprocessors, **options):
        run.estimated_indices = []
        run.live_frames = weakref.WeakSet()
        return process_sequence(
            generate_frames(), postprocessors, estimate_frame, create_result, name="v", **options
        )

    return run


def list_ids(results):
    return [[person.track_id for person in result.people] for result in results]


def test_ids_continue_across_segments(run_sequence):
    results = [item.result for item in run_sequence(load_postprocessors())]
    unsegmented = [item.result for item in run_sequence(load_postprocessors(), resumable=False)]
    assert len(run_sequence.estimated_indices) == FRAME_COUNT - len(LOST_FRAMES)
    assert list_ids(results) == list_ids(unsegmented)
    assert list_ids(results)[-1] == [2, 3]
    assert [result.frame for result in results] == list(range(FRAME_COUNT))
    assert tuple(result.frame for result in results if result.error) == LOST_FRAMES


@pytest.mark.parametrize(
    ("finished_count", "first_estimated"), [(19, 1), (21, 10), (40, 10), (43, 30), (62, 50)]
)
def test_resume_repeats_one_segment_and_gives_identical_records(
    run_sequence, finished_count, first_estimated
):
    lines = [item.result.to_json() for item in run_sequence(load_postprocessors())]
    finished = map(posetk.Result.model_validate_json, lines[:finished_count])
    resumed = list(run_sequence(load_postprocessors(), finished=finished))
    assert [item.result.to_json() for item in resumed] == lines
    assert [item.is_new for item in resumed] == [
        index >= finished_count for index in range(FRAME_COUNT)
    ]
    assert min(run_sequence.estimated_indices) == first_estimated


def test_untracked_resume_estimates_only_new_frames(run_sequence):
    results = [item.result for item in run_sequence([])]
    assert [item.result for item in run_sequence([], finished=results[:30])] == results
    assert run_sequence.estimated_indices == list(range(30, FRAME_COUNT))


def test_resume_after_untracked_records_gives_distinct_ids(run_sequence):
    untracked = [item.result for item in run_sequence([])]
    results = [item.result for item in run_sequence(load_postprocessors(), finished=untracked[:8])]
    assert list_ids(results)[7:9] == [[None, None], [1, 2]]


def test_only_the_lookahead_is_kept_in_memory(run_sequence):
    assert max(len(run_sequence.live_frames) for _ in run_sequence(load_postprocessors())) <= 14


@pytest.mark.parametrize(
    "revise_video",
    [
        lambda frames: list(frames)[::-1],
        lambda frames: list(frames)[:-1],
        lambda frames: [next(frames)],
    ],
    ids=["reversed", "last_dropped", "stopped"],
)
def test_postprocessor_that_reorders_or_drops_frames_is_named(run_sequence, skeleton, revise_video):
    members = {"name": "faulty", "revise_video": staticmethod(revise_video)}
    faulty = type("Faulty", (VideoPostprocessor,), members)(posetk.Options(), skeleton)
    with pytest.raises(posetk.PluginError, match="'faulty'"):
        list(run_sequence([faulty], resumable=False))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], ["tracking", "smoothing"]),
        (["postprocessors.smoothing.lookahead=2"], ["tracking", "smoothing"]),
        (["postprocessors.smoothing.enabled=false"], ["tracking"]),
        (["postprocessors.smoothing={}", "postprocessors.by_rank={}"], ["by_rank", "smoothing"]),
    ],
)
def test_defaults_are_added_unless_replaced_or_disabled(tmp_path, overrides, expected):
    (tmp_path / "by_rank.py").write_text(TRACKER_SOURCE)
    postprocessors = load_postprocessors(overrides, [tmp_path / "by_rank.py"])
    assert [postprocessor.name for postprocessor in postprocessors] == expected


def test_exception_from_the_source_is_not_blamed_on_a_postprocessor():
    def capture():
        raise ConnectionError("camera unplugged")
        yield

    with pytest.raises(ConnectionError):
        list(posetk.load("partial").process_video(capture()))
