import io
import itertools
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import posetk
from posetk.config import get_bundled_configs
from posetk.structures.person import compute_joint_angles

LEFT_BOX = (5, 5, 185, 250)
RIGHT_BOX = (261, 5, 185, 250)
SCORE_PLUGIN = """
from dataclasses import replace

import posetk

class FixedScore(posetk.Postprocessor):
    name = "fixed_score"

    def revise(self, scene, objective, estimate):
        return replace(estimate, score=0.29996 if scene.box[0] < 100 else 0.9)

    def get_min_score(self, scene):
        return 0.5

@posetk.hookimpl
def register_postprocessors():
    return [FixedScore]
"""


@pytest.fixture(scope="module")
def two_people(astronaut):
    return np.tile(np.asarray(astronaut.resize((256, 256))), (1, 2, 1))


@pytest.fixture(scope="module")
def fixed_score_pipeline(tmp_path_factory):
    """Scores the person in LEFT_BOX 0.3 and the other 0.9, with a threshold of 0.5."""
    (path := tmp_path_factory.mktemp("plugin") / "fixed_score.py").write_text(SCORE_PLUGIN)
    return posetk.load("default", ["postprocessors.fixed_score={}"], [path])


def test_every_kind_of_source_gives_the_same_people(default_pipeline, astronaut_path):
    expected = default_pipeline(astronaut_path)
    assert expected.image == str(astronaut_path)
    assert len(expected.people) == 1
    data = astronaut_path.read_bytes()
    pixels = np.asarray(Image.open(io.BytesIO(data)))
    for source in (data, io.BytesIO(data), Image.open(io.BytesIO(data)), pixels):
        assert default_pipeline(source, name=expected.image) == expected
    assert default_pipeline(pixels[..., ::-1].copy(), channel_order="bgr").people == expected.people


def test_to_array_follows_the_skeleton(astronaut_path):
    pipeline = posetk.load("default", ["representation=upper_body"])
    result = pipeline(astronaut_path)
    neck = result.people[0].joints["neck"]
    assert result.to_array().shape == (1, len(pipeline.skeleton.joints), 4)
    row = result.to_array()[0, pipeline.skeleton.joints.index("neck")]
    assert row.tolist() == [neck.x, neck.y, neck.confidence, neck.visibility]


def test_several_boxes_give_each_boxs_person_in_order(default_pipeline, two_people):
    boxes = [RIGHT_BOX, LEFT_BOX]
    expected = [default_pipeline(two_people, box=box).people[0] for box in boxes]
    assert expected[0].joints["nose"].x > 256 > expected[1].joints["nose"].x
    assert default_pipeline(two_people, box=boxes).people == expected
    assert default_pipeline(two_people, box=np.array(boxes)).people == expected
    assert default_pipeline(two_people, box=[]).people == []


def test_box_outside_the_image_is_rejected(default_pipeline, two_people):
    with pytest.raises(posetk.PhotoError, match="600,0,10,10 lies outside this 512x256 image"):
        default_pipeline(two_people, box=[LEFT_BOX, (600, 0, 10, 10)])


@pytest.mark.parametrize(
    ("min_score", "expected_scores"),
    [(None, [0.9]), (0, [0.3, 0.9]), (0.3, [0.3, 0.9]), (0.30001, [0.9]), (1, [])],
)
def test_min_score_overrides_the_configs_threshold(
    fixed_score_pipeline, two_people, min_score, expected_scores
):
    result = fixed_score_pipeline(two_people, box=[LEFT_BOX, RIGHT_BOX], min_score=min_score)
    assert [person.score for person in result.people] == expected_scores


def test_angles_are_reported_only_on_request(default_pipeline, synthetic_person):
    image, _ = synthetic_person
    box = (0, 0, *image.size)
    assert "angles" not in default_pipeline(image, box=box).to_dict()["people"][0]
    (person,) = default_pipeline(image, box=box, angles=True).people
    assert person.angles == compute_joint_angles(person.joints)


@pytest.mark.parametrize("method_name", ["__call__", "process_images", "process_video"])
@pytest.mark.parametrize(
    ("option", "expected_message"),
    [
        ({"min_score": 50}, r"min_score must be in \[0, 1\], got 50"),
        ({"person_height": 0}, "person_height must be in .* got 0"),
        ({"channel_order": "BRG"}, "channel_order must be 'rgb' or 'bgr', got 'BRG'"),
        ({"box": (1, 2, 3)}, "X,Y,W,H"),
    ],
)
def test_invalid_option_is_rejected_at_the_call(
    default_pipeline, two_people, method_name, option, expected_message
):
    source = two_people if method_name == "__call__" else [two_people]
    with pytest.raises(posetk.ConfigError, match=expected_message):
        getattr(default_pipeline, method_name)(source, **option)


def test_result_of_an_array_displays_as_its_overlay(default_pipeline, astronaut):
    result = default_pipeline(np.asarray(astronaut))
    displayed = Image.open(io.BytesIO(result._repr_png_()))
    np.testing.assert_array_equal(displayed, result.overlay(astronaut))
    assert not np.array_equal(displayed, posetk.Result().overlay(astronaut))


@pytest.mark.parametrize("jobs", [1, 2])
def test_process_images_matches_calls_in_order(
    default_pipeline, astronaut_path, two_people, tmp_path, jobs
):
    def generate_images():
        yield astronaut_path
        yield tmp_path / "missing.jpg"
        buffer = two_people.copy()
        yield buffer
        buffer[:] = 0  # as a camera reuses its buffer
        yield buffer
        with astronaut_path.open("rb") as file:
            yield file
        yield None

    results = list(default_pipeline.process_images(generate_images(), jobs=jobs, angles=True))
    assert [result.error is None for result in results] == [True, False, True, True, True, False]
    assert results[0] == default_pipeline(astronaut_path, angles=True)
    assert results[1].image == str(tmp_path / "missing.jpg")
    assert results[2] == default_pipeline(two_people, angles=True)
    assert results[3].people == []
    assert results[4].people == results[0].people
    assert {result.joint_names for result in results} == {default_pipeline.skeleton.joints}
    assert results[2]._repr_png_() is None  # the result does not hold the array


def test_process_images_reads_its_input_lazily(default_pipeline, astronaut_path):
    counter = itertools.count()
    results = default_pipeline.process_images(astronaut_path for _ in counter)
    assert len(list(itertools.islice(results, 3))) == 3
    assert next(counter) <= 3 + 24 * os.cpu_count()


@pytest.mark.parametrize("images", ["directory", np.zeros((8, 8, 3), np.uint8), 0])
def test_process_images_rejects_a_single_image(default_pipeline, images):
    with pytest.raises(posetk.ConfigError, match="must be an iterable of images"):
        default_pipeline.process_images(images)


def test_process_video_tracks_and_holds_only_the_latest_frame(default_pipeline, two_people):
    frames = [two_people[..., ::-1]] * 4
    results = []
    for result in default_pipeline.process_video(frames, fps=10, channel_order="bgr"):
        assert result.overlay().size == (512, 256)
        results.append(result)
    assert [result.time for result in results] == [0, 0.1, 0.2, 0.3]
    assert all({person.track_id for person in result.people} == {1, 2} for result in results)
    with pytest.raises(posetk.PhotoError, match="does not hold its image"):
        results[0].overlay()
    (untracked,) = default_pipeline.process_video(frames[:1], track=False, channel_order="bgr")
    assert untracked.people == default_pipeline(two_people).people


def test_pipeline_pickles_as_its_config_and_plugins(fixed_score_pipeline, two_people):
    data = pickle.dumps(fixed_score_pipeline)
    assert len(data) < 10_000
    restored = pickle.loads(data)
    assert restored is not fixed_score_pipeline
    assert restored is pickle.loads(data)
    assert restored(two_people, box=RIGHT_BOX) == fixed_score_pipeline(two_people, box=RIGHT_BOX)


@pytest.mark.parametrize("config_name", get_bundled_configs())
def test_threads_share_one_pipeline(config_name, astronaut, cameraman):
    pipeline = posetk.load(config_name)
    images = [image.resize((128, 128)) for image in (astronaut, cameraman)]

    def estimate_image(image):
        return pipeline(image, person_height=170, box=(0, 0, 100, 128), min_score=0)

    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as executor:
            results = list(executor.map(estimate_image, images * 2))
    finally:
        sys.setswitchinterval(switch_interval)
    assert any(result.people for result in results)
    assert results == [estimate_image(image) for image in images] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
def test_forked_child_reloads_the_pipeline_and_exits(astronaut_path):
    script = """
import gc, os, signal, sys
import posetk

pipeline = posetk.load()
expected = pipeline(sys.argv[1])
if os.fork() == 0:
    signal.alarm(30)
    pipeline = posetk.load()
    gc.collect()
    sys.exit(pipeline(sys.argv[1]) != expected)
print(os.wait()[1])
"""
    environment = os.environ | {"POSETK_THREADS": "2"}
    output = subprocess.check_output(
        [sys.executable, "-c", script, astronaut_path], env=environment
    )
    assert output.strip() == b"0"


def test_part_that_leaves_the_image_is_reported_without_its_outside_joints(
    skeleton, synthetic_person
):
    image, joints = synthetic_person
    pose = skeleton.batch_of(joints[None])
    hip_y = skeleton.compute_endpoints(joints)[0, 1, 1]
    scene = posetk.Scene(image.crop((0, 0, image.width, round(hip_y) - 12)), skeleton)
    person = posetk.Estimate.from_pose(pose, {}, np.ones(len(skeleton.parts))).to_person(scene)
    assert person.parts["torso"].end[1] == pytest.approx(hip_y, abs=0.1)
    assert "left_hip" not in person.joints
    assert "left_upper_leg" not in person.parts
