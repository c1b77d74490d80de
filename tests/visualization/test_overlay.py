import numpy as np
import pytest
from PIL import Image

import posetk
from posetk.visualization.overlay import LEFT_COLOR, RIGHT_COLOR, UNTRACKED_COLOR, get_track_color

BACKGROUND = (90, 100, 110)
JOINTS = {
    "left_shoulder": (700, 200),
    "right_shoulder": (500, 200),
    "left_elbow": (700, 400),
    "right_elbow": (500, 400),
    "left_hip": (660, 600),
    "right_hip": (540, 600),
}
PARTS = {
    "torso": {"start": (600, 200), "end": (600, 600)},
    "left_upper_arm": {"start": (700, 200), "end": (700, 400)},
    "right_upper_arm": {"start": (500, 200), "end": (500, 400)},
}


@pytest.fixture
def frame():
    return np.full((720, 1280, 3), BACKGROUND, np.uint8)


def create_result(**fields):
    joints = {name: {"x": x, "y": y} for name, (x, y) in JOINTS.items()}
    person = {"score": 0.9, "box": (450, 100, 300, 550), "joints": joints, "parts": PARTS}
    return posetk.Result(people=[person | fields])


def get_color(pixels, x, y):
    return tuple(pixels[y, x].tolist())


@pytest.mark.parametrize("parts", [PARTS, {}], ids=["parts", "joints_only"])
def test_limbs_have_their_side_color_and_join_the_torso(frame, parts):
    overlay = create_result(parts=parts).overlay(frame)
    assert get_color(overlay, 700, 300) == LEFT_COLOR
    assert get_color(overlay, 500, 300) == RIGHT_COLOR
    for x, y in ((600, 400), (550, 200), (650, 200), (570, 600), (630, 600)):
        assert get_color(overlay, x, y) == UNTRACKED_COLOR


def test_array_overlay_is_a_writable_copy_in_the_same_channel_order(frame):
    overlay = create_result().overlay(frame)
    assert (overlay.shape, overlay.dtype) == (frame.shape, np.uint8)
    assert overlay.flags.writeable
    assert (frame == BACKGROUND).all()
    assert (overlay[:, :440] == BACKGROUND).all()
    bgr_overlay = create_result().overlay(frame[..., ::-1].copy(), channel_order="bgr")
    np.testing.assert_array_equal(bgr_overlay[..., ::-1], overlay)


def test_box_color_depends_only_on_the_track_id(frame):
    crowd = create_result(track_id=7)
    crowd.people.insert(0, posetk.Person(joints={}, box=(10, 50, 20, 20), track_id=2))
    for result in (create_result(track_id=7), crowd):
        assert get_color(result.overlay(frame), 450, 300) == get_track_color(7)
    assert len({get_track_color(track_id) for track_id in range(1, 51)}) == 50


def test_label_shows_the_score_and_the_track_id(frame):
    results = [create_result(), create_result(score=0.4), create_result(track_id=1)]
    text_masks = [result.overlay(frame)[70:100, 450:600].max(axis=2) < 80 for result in results]
    assert all(mask.any() for mask in text_masks)
    assert len({mask.tobytes() for mask in text_masks}) == 3


def test_inferred_part_is_dashed_and_occluded_joint_is_hollow(frame):
    result = create_result()
    result.people[0].parts["left_upper_arm"].source = "inferred"
    result.people[0].joints["left_elbow"].visibility = 0.2
    overlay = result.overlay(frame)
    assert {LEFT_COLOR, BACKGROUND} <= {get_color(overlay, 700, y) for y in range(220, 380)}
    assert get_color(overlay, 700, 400) != LEFT_COLOR
    assert get_color(overlay, 500, 400) == RIGHT_COLOR


@pytest.mark.parametrize(
    ("size", "expected_size"),
    [((1, 1), (480, 480)), ((640, 480), (640, 480)), ((4800, 1), (2400, 1))],
)
def test_image_overlay_is_resized_to_be_legible(size, expected_size):
    image = Image.new("RGB", size, BACKGROUND)
    assert create_result().overlay(image).size == expected_size
    assert image.getcolors() == [(size[0] * size[1], BACKGROUND)]


def test_coordinates_far_outside_the_image_are_clipped(frame):
    parts = {"torso": {"start": (600, 200), "end": (600, 1e30), "source": "inferred"}}
    overlay = create_result(parts=parts, box=(-1e30, 1e30, -5, 1e30)).overlay(frame)
    assert UNTRACKED_COLOR in {get_color(overlay, 600, y) for y in range(650, 720)}
