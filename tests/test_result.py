import json
import os

import numpy as np
import pytest

import posetk


@pytest.fixture
def result():
    joints = {"neck": {"x": 1, "y": 2, "confidence": 0.5}, "tail": {"x": 3, "y": 4}}
    return posetk.Result(image="a.jpg", width=8, height=8, people=[{"joints": joints}])


def test_to_array_has_nan_for_unknown_values(result):
    expected = np.full((1, 20, 4), np.nan)
    expected[0, 1, :3] = (1, 2, 0.5)
    expected[0, 19, :2] = (3, 4)
    assert result.joint_names[-1] == "tail"
    np.testing.assert_array_equal(result.to_array(), expected)
    np.testing.assert_array_equal(result.to_array(["tail", "neck"]), expected[:, [19, 1]])


def test_to_array_without_people_keeps_its_shape():
    assert posetk.Result().to_array().shape == (0, 19, 4)


def test_json_round_trips_a_file_name_that_is_not_utf8(result):
    result.image = os.fsdecode(b"caf\xe9.jpg")
    assert posetk.Result.model_validate(json.loads(result.to_json().encode())) == result


def test_record_omits_keys_that_do_not_apply(result):
    assert list(result.to_dict()) == ["schema", "image", "width", "height", "sides", "people"]
    assert posetk.Result(truncated=True).to_dict()["truncated"] is True
    assert posetk.Result(error="why").to_json() == '{"schema": 1, "error": "why"}'


def test_overlay_without_an_image_names_the_fix():
    result = posetk.Result(image="clip.mp4", frame=3)
    with pytest.raises(posetk.PhotoError, match=r"result\.overlay\(image\)"):
        result.overlay()
    assert result._repr_png_() is None
