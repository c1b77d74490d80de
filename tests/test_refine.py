import numpy as np

import posetk
from posetk.refine import is_inside_image, refine


class TargetPrior(posetk.Prior):
    """Prefers the positions and the depth order of `target`."""

    name = "target"

    def score(self, batch):
        distances = np.linalg.norm(batch.centre - self.target.centre, axis=2)
        return -(distances + np.abs(batch.layer - self.target.layer)) * batch.present


def create_problem(skeleton, synthetic_person):
    image, joints = synthetic_person
    prior = TargetPrior(posetk.TermOptions(), skeleton)
    prior.target = skeleton.batch_of(joints[None])
    prior.target.present[0, 3:] = False
    return posetk.Scene(image, skeleton), posetk.Objective([], [prior]), prior.target


def test_positions_and_depth_order_converge(skeleton, synthetic_person):
    scene, objective, target = create_problem(skeleton, synthetic_person)
    target.layer[0, :3] = 2, 0, 1
    start = target.copy()
    start.centre[:] += 5
    start.layer[:] = 0
    refined, scores = refine(scene, objective, start, np.random.default_rng(0), 60, tries=16)
    assert np.abs(refined.centre - target.centre)[0, :3].max() < 0.5
    assert refined.layer[0, :3].tolist() == [2, 0, 1]
    assert scores == objective.score(scene, refined)
    assert np.array_equal(refined.centre[0, 3:], start.centre[0, 3:])


def test_inside_image_stops_parts_at_the_border(skeleton, synthetic_person):
    scene, objective, target = create_problem(skeleton, synthetic_person)
    start = target.copy()
    target.centre[..., 0] -= 500
    for inside_image in (True, False):
        rng = np.random.default_rng(0)
        refined, _ = refine(scene, objective, start, rng, 250, 8, inside_image=inside_image)
        assert is_inside_image(scene, refined).tolist() == [inside_image]
