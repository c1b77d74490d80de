import numpy as np
import pytest
from PIL import Image

import posetk
from posetk.ops import xywh_to_corners
from posetk.topdown import Detection
from posetk_onnx.options import JOINT_ORDERS
from posetk_onnx.pose_model import PoseModel

example = pytest.importorskip("posetk_onnx.example")

COCO_JOINTS = JOINT_ORDERS["coco17"]
BOXES = [(30.5, 20, 330, 470), (200, 100.25, 250, 90), (150, 200, 41, 77)]


def write_model(directory, preset, seed=0, **options):
    offsets = np.random.default_rng(seed).uniform(-1.5, 1.5, (17, 2))
    heatmaps = example.create_standing_heatmaps(offsets)
    outputs = [heatmaps]
    if preset == "rtmpose":
        outputs = [
            np.array(Image.fromarray(cells.astype("f")).resize((8 * cells.shape[1], 17), 3))
            for cells in (heatmaps.max(1), heatmaps.max(2))
        ]
    return example.write_constant_model(directory / f"{preset}.onnx", outputs, **options)


def load_pipeline(path, preset, use_heatmap=False, **options):
    likelihoods = {
        "heatmap": {"enabled": use_heatmap},
        "onnx": {"model": str(path), "preset": preset, **options},
    }
    return posetk.load({"extends": "default", "likelihoods": likelihoods})


@pytest.mark.parametrize("preset", ["rtmpose", "vitpose"])
def test_reported_joints_agree_with_rtmlib(tmp_path, astronaut, preset):
    rtmlib = pytest.importorskip("rtmlib")
    for seed, box in enumerate(BOXES):
        path = write_model(tmp_path, preset, seed)
        reference = {"rtmpose": rtmlib.RTMPose, "vitpose": rtmlib.ViTPose}[preset](str(path))
        expected, _ = reference(np.asarray(astronaut), [xywh_to_corners(box)])
        person = load_pipeline(path, preset)(astronaut, box=box).people[0]
        is_inside = ((expected[0] > 0) & (expected[0] < 511)).all(1)
        assert is_inside.sum() >= 12
        actual = person.to_array(COCO_JOINTS)[:, :2]
        np.testing.assert_allclose(actual[is_inside], expected[0, is_inside], atol=0.1, rtol=0)


@pytest.mark.parametrize("box", BOXES)
def test_input_agrees_with_rtmlib(tmp_path, astronaut, box):
    rtmlib = pytest.importorskip("rtmlib")
    path = write_model(tmp_path, "rtmpose")
    pipeline = load_pipeline(path, "rtmpose", mean=[0, 0, 0], std=[1, 1, 1])
    pose_model = PoseModel(pipeline.objective.likelihoods[0].options, pipeline.skeleton)
    reference = rtmlib.RTMPose(str(path), mean=None)
    corners = xywh_to_corners(box)

    def compute_errors(shift):
        expected = reference.preprocess(np.asarray(astronaut), corners + shift)[0]
        actual = pose_model.preprocess_box(
            pipeline.create_scene(astronaut), Detection(corners + 0.5, 1)
        )[0]
        return (actual - expected)[(actual > 0).any(2) & (expected > 0).any(2)]

    # Only rounding and the image's outermost pixels differ, and a shift of 0.1 pixel fits worse.
    assert np.percentile(np.abs(compute_errors(0)), 99) <= 2
    for shift in np.array([(1, 0, 1, 0), (-1, 0, -1, 0), (0, 1, 0, 1), (0, -1, 0, -1)]) / 10:
        assert np.abs(compute_errors(shift)).mean() > np.abs(compute_errors(0)).mean()


def test_input_is_normalized_in_the_models_channel_order(tmp_path):
    pipeline = load_pipeline(
        write_model(tmp_path, "hrnet"),
        "hrnet",
        channel_order="bgr",
        mean=[10, 20, 30],
        std=[1, 2, 4],
    )
    pose_model = PoseModel(pipeline.objective.likelihoods[0].options, pipeline.skeleton)
    scene = pipeline.create_scene(Image.new("RGB", (100, 100), (70, 60, 50)))
    pixels = pose_model.preprocess_box(scene, Detection(np.array([40.0, 40, 60, 60]), 1))[0]
    np.testing.assert_allclose(pixels[128, 96], [40, 20, 10], atol=1)


def test_plain_heatmaps_shift_a_quarter_cell_toward_the_higher_neighbor(tmp_path, astronaut):
    path = example.write_constant_model(
        tmp_path / "m.onnx", [example.create_standing_heatmaps(np.array([0.3, -0.3]))]
    )
    # This box makes the crop's pixels those of the image from (100, 100).
    person = load_pipeline(path, "hrnet", box_padding=1)(
        astronaut, box=(100, 100, 192, 256)
    ).people[0]
    assert (person.joints["nose"].x, person.joints["nose"].y) == (100 + 4 * 24.25, 100 + 4 * 8.75)
    assert not {"neck", "head_top"} & set(person.joints)


def test_log_ratios_average_to_one_over_positions(tmp_path, astronaut):
    pipeline = load_pipeline(write_model(tmp_path, "rtmpose"), "rtmpose")
    scene = pipeline.create_scene(astronaut, box=BOXES[0])
    (person,) = pipeline.objective.likelihoods[0].estimator.estimate_people(scene)
    np.testing.assert_allclose(
        np.exp(person.keypoints.log_ratios.values).mean((1, 2)), 1, rtol=1e-3
    )


def test_it_runs_behind_the_detector_and_sums_with_heatmap(tmp_path, astronaut):
    path = write_model(tmp_path, "vitpose")

    def get_detected_box(pipeline):
        estimator = pipeline.objective.likelihoods[0].estimator
        person = estimator.estimate_people(pipeline.create_scene(astronaut))[0]
        return person.keypoints.detection.corners.tolist()

    pipeline = load_pipeline(path, "vitpose")
    assert get_detected_box(pipeline) == get_detected_box(posetk.load("default"))
    assert pipeline(astronaut).people
    person = load_pipeline(path, "vitpose", use_heatmap=True, weight=0.1)(astronaut).people[0]
    assert set(person.parts["torso"].terms) == {"heatmap", "onnx", "kinematic"}
    assert person.joints["head_top"].confidence > 0


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        ("rtmpose", {}, r"needs two \(joints, bins\) outputs"),
        ("vitpose", {"joints": "halpe26"}, "predicts 17 joints, but `joints` has 26"),
        ("vitpose", {"joints": [f"joint_{index}" for index in range(17)]}, "must include left_hip"),
        ("vitpose", {"input_size": [256, 192]}, r"are \[192, 256\], not \[256, 192\]"),
        ("vitpose", {"providers": ["MissingProvider"]}, "MissingProvider is not in this build"),
    ],
)
def test_options_that_contradict_the_model_are_rejected(tmp_path, preset, options, message):
    with pytest.raises(posetk.PosetkError, match=message):
        load_pipeline(write_model(tmp_path, "vitpose"), preset, **options)


def test_missing_damaged_and_open_shaped_models_are_rejected(tmp_path):
    with pytest.raises(posetk.ModelError, match="no such model file"):
        load_pipeline(tmp_path / "absent.onnx", "hrnet")
    (tmp_path / "text.onnx").write_text("not a model")
    with pytest.raises(posetk.ModelError, match="does not load"):
        load_pipeline(tmp_path / "text.onnx", "hrnet")
    path = write_model(tmp_path, "hrnet", input_shape=(1, 3, "height", "width"))
    with pytest.raises(posetk.ModelError, match="set `input_size`"):
        load_pipeline(path, "hrnet")
    with pytest.raises(posetk.ModelError, match="aspect ratio"):
        load_pipeline(path, "hrnet", input_size=[256, 192])
