import numpy as np
import pytest
from PIL import Image

import posetk

NOSE = np.array([224, 125])
KNOWN_FAULT = pytest.mark.xfail(
    strict=True, reason="a limit of the shipped networks: see the model card"
)


def get_position(person, name):
    return np.array([person.joints[name].x, person.joints[name].y])


def create_crowd(astronaut, column_count, row_count, side):
    canvas = Image.new("RGB", (column_count * side, row_count * side))
    for index in range(column_count * row_count):
        row, column = divmod(index, column_count)
        canvas.paste(astronaut.resize((side, side)), (column * side, row * side))
    return canvas


@pytest.mark.parametrize("config", ["default", "accurate"])
def test_astronaut_is_found_without_her_feet(astronaut, config):
    result = posetk.load(config)(astronaut)
    (person,) = result.people
    assert result.sides == "person"
    assert np.linalg.norm(get_position(person, "nose") - NOSE) < 20
    assert get_position(person, "left_shoulder")[0] > 280
    assert get_position(person, "right_shoulder")[0] < 170
    assert person.joints["left_eye"].visibility > 0.8
    assert not {"left_ankle", "right_ankle"} & set(person.joints)
    assert person.box == pytest.approx((20, 15, 345, 497), abs=25)


def test_head_top_of_a_close_up_is_visible_and_on_the_hair(astronaut):
    person = posetk.load("accurate")(astronaut).people[0]
    assert get_position(person, "head_top") == pytest.approx((228, 15), abs=15)
    assert person.joints["head_top"].visibility > 0.5


def test_size_and_color_do_not_matter(default_pipeline, astronaut):
    nose = get_position(default_pipeline(astronaut).people[0], "nose")
    enlarged = default_pipeline(astronaut.resize((3072, 3072))).people[0]
    assert get_position(enlarged, "nose") / 6 == pytest.approx(nose, abs=6)
    grayscale = default_pipeline(astronaut.convert("L")).people[0]
    assert get_position(grayscale, "nose") == pytest.approx(nose, abs=12)


@pytest.mark.parametrize(
    ("config", "angle", "expected"),
    [
        ("default", 90, (125, 287)),
        ("default", 180, (287, 386)),
        ("default", 270, (386, 224)),
        ("accurate", 90, (125, 287)),
        ("accurate", 180, (287, 386)),
        ("accurate", 270, (386, 224)),
    ],
)
def test_astronaut_is_found_at_every_quarter_turn(astronaut, config, angle, expected):
    person = posetk.load(config)(astronaut.rotate(angle)).people[0]
    assert get_position(person, "nose") == pytest.approx(expected, abs=25)


@pytest.mark.parametrize("config", ["accurate", pytest.param("default", marks=KNOWN_FAULT)])
def test_upper_body_has_no_knees(astronaut, config):
    person = posetk.load(config)(astronaut.crop((0, 0, 420, 330))).people[0]
    assert not {"left_knee", "right_knee", "left_ankle", "right_ankle"} & set(person.joints)


@pytest.mark.parametrize("config", ["accurate", pytest.param("default", marks=KNOWN_FAULT)])
def test_covered_joint_is_not_visible(astronaut, config):
    pipeline = posetk.load(config)
    assert pipeline(astronaut).people[0].joints["left_shoulder"].visibility > 0.5
    covered = astronaut.copy()
    covered.paste(astronaut.crop((380, 40, 500, 160)), (255, 195))
    assert pipeline(covered).people[0].joints["left_shoulder"].visibility < 0.5


def test_small_person_beside_a_large_one_comes_second(default_pipeline, astronaut):
    canvas = Image.new("RGB", (1600, 1024), "silver")
    canvas.paste(astronaut.resize((1024, 1024)), (576, 0))
    canvas.paste(astronaut.resize((128, 128)), (100, 800))
    large, small = default_pipeline(canvas).people
    assert get_position(large, "nose") == pytest.approx(2 * NOSE + (576, 0), abs=40)
    assert get_position(small, "nose") == pytest.approx(NOSE / 4 + (100, 800), abs=8)
    (boxed,) = default_pipeline(canvas, box=(105, 803, 86, 125)).people
    assert get_position(boxed, "nose") == pytest.approx(get_position(small, "nose"), abs=5)
    assert boxed.box == (105, 803, 86, 125)


def test_crowd_is_found_and_a_reached_limit_is_reported(default_pipeline, astronaut):
    crowd = create_crowd(astronaut, 8, 4, 128)
    result = default_pipeline(crowd)
    assert len({tuple(get_position(person, "nose") // 128) for person in result.people}) == 32
    assert not result.truncated
    limited = posetk.load("default", ["searcher.tree.max_people=5"])(crowd)
    assert len(limited.people) == 5
    assert limited.truncated


def test_predicted_boxes_replace_the_detector(default_pipeline, astronaut):
    canvas = Image.new("RGB", (1024, 512), "silver")
    canvas.paste(astronaut, (0, 0))
    scene = default_pipeline.create_scene(canvas)
    scene.predicted_boxes = [(600, 50, 200, 400), (20, 15, 345, 496)]
    assert [estimate.box for estimate in default_pipeline.estimate_people(scene)] == [
        (20, 15, 345, 496)
    ]


def test_mirror_option_makes_the_pose_symmetric_under_mirroring(astronaut):
    pipeline = posetk.load("default", ["likelihoods.heatmap.mirror=true"])
    person = pipeline(astronaut, box=(20, 15, 345, 490)).people[0]
    flipped = astronaut.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    mirrored = pipeline(flipped, box=(511 - 365, 15, 345, 490)).people[0]
    x, y = get_position(person, "left_shoulder")
    assert get_position(mirrored, "right_shoulder") == pytest.approx((511 - x, y), abs=0.3)


def test_network_composes_with_both_papers(default_pipeline, astronaut_path):
    overrides = [
        "likelihoods.boundary.weight=0.2",
        "likelihoods.interpart.weight=0.2",
        "postprocessors.occlusion_gpr={}",
    ]
    person = posetk.load("default", overrides)(astronaut_path).people[0]
    assert set(person.parts["head"].terms) == {"heatmap", "boundary", "interpart", "kinematic"}
    expected = get_position(default_pipeline(astronaut_path).people[0], "left_shoulder")
    assert get_position(person, "left_shoulder") == pytest.approx(expected, abs=20)


def test_person_too_small_for_the_pyramid_is_scored_by_every_term(astronaut):
    canvas = Image.new("RGB", (3000, 2000), "silver")
    canvas.paste(astronaut.resize((64, 64)), (100, 100))
    overrides = [f"likelihoods.{name}.weight=0.1" for name in ("boundary", "edge", "hog")]
    pipeline = posetk.load("default", [*overrides, "postprocessors.occlusion_gpr={}"])
    scene = pipeline.create_scene(canvas)
    scene.predicted_boxes = [(102, 102, 44, 62)]
    (estimate,) = pipeline.estimate_people(scene)
    assert estimate.pose.scale[0] < 0.7 * scene.min_level_scale
    assert estimate.terms["boundary"].any()
    assert not estimate.terms["hog"].any()
    assert estimate.joints[pipeline.skeleton.joints.index("nose")] == pytest.approx(
        NOSE / 8 + 100, abs=4
    )
