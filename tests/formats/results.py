"""Small results, shared by the tests of readers and exporters."""

import numpy as np

from posetk import Joint, Person, Result
from posetk.datasets import COCO_JOINTS
from tests.datasets.labels import BOX, IMAGE_SIZE, POSE


def build_person(xy=POSE, **members):
    joints = {
        name: Joint(x=x, y=y, confidence=0.75, visibility=0.25 if name == "left_wrist" else 0.9)
        for name, (x, y) in zip(COCO_JOINTS, xy, strict=True)
        if not np.isnan(x)
    }
    return Person(**{"score": 0.5, "box": BOX, "joints": joints, **members})


def build_result(image="a.jpg", people=None, **members):
    width, height = IMAGE_SIZE
    people = [build_person()] if people is None else people
    return Result(image=image, width=width, height=height, people=people, **members)


def get_points(person):
    """Return (17, 2) positions in the order of `COCO_JOINTS`, with NaN for absent joints."""
    joints = map(person.joints.get, COCO_JOINTS)
    return np.array([(joint.x, joint.y) if joint else (np.nan, np.nan) for joint in joints])
