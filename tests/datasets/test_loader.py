import numpy as np
import pytest
from numpy.testing import assert_array_equal

import posetk
from posetk.datasets import read_dataset
from tests.datasets.labels import build_coco, write_images, write_json

CVAT_XML = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <image id="0" name="day/a.jpg" width="120" height="200">
    <skeleton label="Person" source="manual" z_order="0">
      <points label="Nose" outside="0" occluded="0" points="10.50,20.00"></points>
      <points label="Left Eye" outside="0" occluded="1" points="30.00,40.00"></points>
      <points label="Right Eye" outside="1" occluded="0" points="50.00,60.00"></points>
    </skeleton>
    <skeleton label="car"><points label="wheel" points="1,2"></points></skeleton>
  </image>
  <image id="1" name="b.jpg" width="120" height="200"></image>
</annotations>
"""


def test_cvat_xml(tmp_path):
    (tmp_path / "annotations.xml").write_text(CVAT_XML)
    write_images(tmp_path / "images", "day/a.jpg", "b.jpg")
    first, second = read_dataset(tmp_path).examples
    (person,) = first.people
    assert first.path == tmp_path / "images/day/a.jpg"
    assert person.names == ("nose", "left_eye", "right_eye")
    assert_array_equal(person.xy, [(10.5, 20), (30, 40), (np.nan, np.nan)])
    assert_array_equal(person.visible, [1, 0, 0])
    assert second.is_background


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (CVAT_XML[:300], "cannot be read as XML"),
        (CVAT_XML.replace("10.50,", "10,50,"), r"image 0: `skeletons\[0\].elements\[0\].points`"),
        ("<annotations><track/></annotations>", "CVAT for images"),
    ],
)
def test_invalid_cvat_xml_is_explained(tmp_path, text, expected_message):
    (tmp_path / "annotations.xml").write_text(text)
    with pytest.raises(posetk.DataError, match=expected_message):
        read_dataset(tmp_path)


def test_image_directories(tmp_path):
    write_images(tmp_path, "a.jpg", "b.png")
    assert [example.is_background for example in read_dataset(tmp_path).examples] == [True, True]
    write_images(tmp_path, "a.png")
    assert [example.mask.name for example in read_dataset(tmp_path).examples] == ["a.png"]


def test_directory_with_a_label_file_is_not_taken_for_backgrounds(tmp_path):
    write_images(tmp_path, "a.jpg")
    write_json(tmp_path / "labels.json", build_coco())
    with pytest.raises(posetk.DataError, match=r"Name its label file, such as .*labels.json"):
        read_dataset(tmp_path)


def test_unsplit_data_set_holds_out_its_last_fifth(tmp_path):
    path = write_json(tmp_path / "labels.json", build_coco([f"{i}.jpg" for i in range(10)]))
    splits = ("train", "val", "trainval", "test", "all")
    sizes = [len(read_dataset(f"{path}:{split}").examples) for split in splits]
    assert sizes == [8, 2, 10, 10, 10]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("absent", "no such dataset"),
        (".:tset", "no split 'tset'"),
        ("export.zip", "extract the archive"),
        ("x" * 300, "too long"),
    ],
)
def test_invalid_path_is_explained(tmp_path, name, expected_message):
    (tmp_path / "export.zip").touch()
    with pytest.raises(posetk.DataError, match=expected_message):
        read_dataset(f"{tmp_path}/{name}")
