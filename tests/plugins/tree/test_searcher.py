import numpy as np
import pytest
from PIL import Image

import posetk
from posetk_tree.multiscale import MultiscaleSearch
from posetk_tree.options import TreeOptions
from posetk_tree.reranking import rerank_variations
from posetk_tree.searcher import TreeSearcher


class TargetLikelihood(posetk.Likelihood):
    """Scores each part by the distance of its center from that of `target`, and proposes `target`."""

    name = "target"
    scores_parts_apart = True

    def __init__(self, target, person_count=1, proposal_score=1.0):
        super().__init__(posetk.TermOptions(), target.skeleton)
        self.target = target
        self.person_count = person_count
        self.proposal_score = proposal_score

    def score(self, scene, batch):
        return (20 - np.linalg.norm(batch.centre - self.target.centre, axis=2)) * batch.present

    def propose(self, scene):
        scores = np.full(self.target.present.shape, self.proposal_score)
        return [posetk.Candidates(self.target, scores)] * self.person_count


@pytest.fixture(scope="module")
def pictorial():
    return posetk.load("pictorial")


@pytest.fixture
def scene(skeleton, synthetic_person):
    return posetk.Scene(synthetic_person[0], skeleton)


@pytest.fixture
def target(skeleton, synthetic_person):
    return skeleton.batch_of(synthetic_person[1][None])


def search_people(scene, likelihood, pipeline, **options):
    objective = posetk.Objective([likelihood], pipeline.objective.priors)
    searcher = TreeSearcher(TreeOptions(threshold=-1000, **options), scene.skeleton)
    return searcher.search(scene, objective)


@pytest.mark.parametrize(("person_count", "is_truncated"), [(1000, False), (1001, True)])
def test_max_people_limits_proposals(scene, target, pictorial, person_count, is_truncated):
    likelihood = TargetLikelihood(target, person_count)
    assert len(search_people(scene, likelihood, pictorial, max_people=1000)) == 1000
    assert scene.truncated == is_truncated


@pytest.mark.parametrize(("max_people", "is_truncated"), [(1, True), (20, False)])
def test_max_people_limits_dense_search(synthetic_person, pictorial, max_people, is_truncated):
    image = Image.fromarray(np.tile(np.asarray(synthetic_person[0]), (1, 2, 1)))
    scene = posetk.Scene(image, pictorial.skeleton, 150)
    searcher = TreeSearcher(TreeOptions(max_people=max_people), pictorial.skeleton)
    people = searcher.search(scene, pictorial.objective)
    assert min(max_people, 2) <= len(people) <= max_people
    assert scene.truncated == is_truncated


def test_nan_proposal_names_the_likelihood(scene, target, pictorial):
    with pytest.raises(posetk.PluginError, match="'target' returned NaN"):
        search_people(scene, TargetLikelihood(target, proposal_score=np.nan), pictorial)


@pytest.mark.parametrize(("likelihood", "is_separable"), [("hog", True), ("boundary", False)])
def test_only_a_separable_likelihood_is_exact(synthetic_person, likelihood, is_separable):
    options = {"threshold": -1000, "rounds": 0, "angles": 4, "elongations": [1], "max_people": 1}
    config = {
        "representation": "full_body",
        "likelihoods": {likelihood: {}},
        "priors": {"kinematic": {}},
        "searcher": {"tree": options},
    }
    (person,) = posetk.load(config)(synthetic_person[0], person_height=150).people
    has_depth_order = any(part.layer for part in person.parts.values())
    assert has_depth_order != is_separable


def test_reranking_combines_only_the_changes_that_raise_the_score(scene, skeleton, target):
    arm, leg, head = map(skeleton.parts.index, ("left_lower_arm", "right_lower_leg", "head"))
    variations = target[[0, 0, 0, 0]]
    variations.centre[[0, 2, 3], arm] += 10
    variations.centre[[0, 1, 3], leg] += 15
    variations.centre[3, head] += 5
    pose = rerank_variations(scene, posetk.Objective([TargetLikelihood(target)], []), variations)
    np.testing.assert_array_equal(pose.centre, target.centre)


def test_person_on_a_better_persons_limbs_is_suppressed(scene, target, pictorial):
    def create_estimate(moved_parts, evidence):
        pose = target.copy()
        pose.centre[0, moved_parts] += 300
        evidence = np.full(len(target.skeleton.parts), float(evidence))
        return posetk.Estimate.from_pose(pose, {"term": evidence}, evidence)

    best = create_estimate([], 5)
    same_legs = create_estimate(slice(6), 4)
    neighbor = create_estimate(slice(None), 3)
    search = MultiscaleSearch(scene, pictorial.objective, [], None, TreeOptions())
    assert search.suppress_shared_evidence([best, same_legs, neighbor]) == [best, neighbor]
