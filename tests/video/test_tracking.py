from dataclasses import replace

import numpy as np
import pytest

from posetk.components import FrameEstimates
from posetk.ops import corners_to_xywh
from posetk_tracking.options import TrackingOptions
from posetk_tracking.postprocessor import TrackingPostprocessor

FPS = 25


@pytest.fixture
def track(skeleton, standing_joints, make_estimate, draw_scene):
    """Tracks frames given as {color: x}; returns a {color: track_id} for each frame."""

    def run(script, fps=FPS):
        rng = np.random.default_rng(0)
        colors = {}

        def generate_frames():
            for index, positions in enumerate(script):
                people = [
                    (standing_joints + np.array([x, 120]), color) for color, x in positions.items()
                ]
                estimates = []
                for joints, color in people:
                    score = colors.setdefault(color, 0.9 - len(colors) / 100)
                    estimates.append(
                        make_estimate(joints + rng.normal(0, 1.5, joints.shape), score=score)
                    )
                rng.shuffle(estimates)
                yield FrameEstimates(draw_scene(people), index / fps, estimates)

        frames = list(
            TrackingPostprocessor(TrackingOptions(), skeleton).revise_video(generate_frames())
        )
        names = {score: color for color, score in colors.items()}
        return [
            {names[estimate.score]: estimate.track_id for estimate in frame.estimates}
            for frame in frames
        ]

    return run


def collect_ids(frames, color):
    return {frame[color] for frame in frames if color in frame}


def test_ids_survive_a_crossing_of_identical_colors(track):
    script = [{"red": 200 + 6 * step, "#f00": 440 - 6 * step} for step in range(40)]
    for positions in script[17:24]:
        del positions["#f00"]
    frames = track(script)
    assert [frame.keys() for frame in frames] == [positions.keys() for positions in script]
    assert sorted([*collect_ids(frames, "red"), *collect_ids(frames, "#f00")]) == [1, 2]


def test_appearance_identifies_people_who_change_places_while_hidden(track):
    frames = track(
        [{"red": 280, "blue": 360}] * 10 + [{}] * (2 * FPS) + [{"red": 360, "blue": 280}] * 5
    )
    assert frames[-1] == frames[0]


def test_stranger_in_the_place_of_a_lost_person_gets_a_new_id(track):
    frames = track([{"red": 300}] * 10 + [{}] * FPS + [{"blue": 300}] * 5)
    assert frames[-1] == {"blue": 2}


def test_id_expires_and_is_not_reused(track):
    frames = track([{"red": 300}] * 5 + [{}] * (3 * FPS) + [{"red": 300}] * 5)
    assert collect_ids(frames, "red") == {1, 2}


@pytest.mark.parametrize("phantom_index", [0, 4, 9])
def test_one_frame_phantom_is_not_reported(track, phantom_index):
    script = [{"red": 100} for _ in range(10)]
    script[phantom_index]["blue"] = 500
    assert track(script) == [{"red": 1}] * 10


def test_id_survives_a_fast_shaking_camera(track):
    assert track([{"red": 320 + 200 * np.sin(step / 4)} for step in range(40)]) == [{"red": 1}] * 40


def test_people_are_reported_in_a_single_frame_and_in_sparse_frames(track):
    assert track([{"red": 100}]) == [{"red": 1}]
    frames = track([{"red": 100}, {"blue": 500}, {"green": 300}, {}], fps=0.2)
    assert [list(frame) for frame in frames] == [["red"], ["blue"], ["green"], []]


def test_predicted_boxes_replace_most_detections_and_follow_the_joints(
    skeleton, standing_joints, make_estimate, draw_scene
):
    true_boxes = []
    detection_count = 0

    def search_frames():
        nonlocal detection_count
        boxes = None
        for index in range(50):
            joints = standing_joints + np.array([320 + 150 * np.sin(index / 8), 120])
            estimate = make_estimate(joints)
            true_boxes.append(
                tuple(corners_to_xywh(estimate.compute_corners() + np.array([-9, -4, 9, 6])))
            )
            scene = draw_scene([(joints, "red")])
            scene.predicted_boxes = boxes
            detection_count += boxes is None
            frame = FrameEstimates(
                scene, index / FPS, [replace(estimate, box=(boxes or true_boxes)[-1])]
            )
            yield frame
            boxes = frame.next_boxes

    frames = TrackingPostprocessor(TrackingOptions(), skeleton).revise_video(search_frames())
    estimates = [estimate for frame in frames for estimate in frame.estimates]
    assert {estimate.track_id for estimate in estimates} == {1}
    np.testing.assert_allclose([estimate.box for estimate in estimates], true_boxes, atol=0.01)
    assert 4 <= detection_count <= 10


def test_low_score_continues_a_track_but_starts_one_only_near_the_highest(
    skeleton, standing_joints, make_estimate, draw_scene
):
    def count_people(score_rows):
        people = [standing_joints + np.array([x, 120]) for x in (100, 300, 500)]
        scene = draw_scene([(joints, "red") for joints in people])
        frames = (
            FrameEstimates(
                scene,
                index / FPS,
                [
                    make_estimate(joints, score=score)
                    for joints, score in zip(people, scores, strict=True)
                ],
            )
            for index, scores in enumerate(score_rows)
        )
        return [
            len(frame.estimates)
            for frame in TrackingPostprocessor(TrackingOptions(), skeleton).revise_video(frames)
        ]

    assert count_people([(0.9, 0.9, 0.3)] + [(0.9, 0.3, 0.3)] * 4) == [2] * 5
    assert count_people([(0.4, 0.35, 0.2)] * 5) == [2] * 5


def test_id_survives_a_box_that_loses_its_lower_half(
    skeleton, standing_joints, make_estimate, draw_scene
):
    joints = standing_joints + 120
    frames = (
        FrameEstimates(
            draw_scene([(joints, "red")]),
            index / FPS,
            [make_estimate(joints, box=(85, 45, 70, height))],
        )
        for index, height in enumerate([150] * 5 + [65] * 5 + [150] * 5)
    )
    frames = TrackingPostprocessor(TrackingOptions(), skeleton).revise_video(frames)
    assert [estimate.track_id for frame in frames for estimate in frame.estimates] == [1] * 15
