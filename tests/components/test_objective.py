import numpy as np
import pytest

import posetk
from posetk.training import scattered


class ConstantLikelihood(posetk.Likelihood):
    name = "constant"
    value = 1.0

    def score(self, scene, batch):
        self.last_row_count = len(batch)
        return np.where(batch.present, self.value, 0)

    def propose(self, scene):
        batch = scattered(scene, scene.random(), 3)
        return [posetk.Candidates(batch, self.score(scene, batch))]


class FirstRowPrior(posetk.Prior):
    name = "first_row"

    def score(self, batch):
        scores = np.full(batch.present.shape, -np.inf)
        scores[0] = 0.5
        return scores

    def factors(self):
        part_count = len(self.skeleton.parts)
        shapes = [(part_count, 2), part_count, (part_count, 4, 4), (part_count, 3)]
        return posetk.TreeFactors(*map(np.ones, shapes))


@pytest.fixture
def scene(skeleton, synthetic_person):
    return posetk.Scene(synthetic_person[0], skeleton)


@pytest.fixture
def objective(skeleton):
    likelihood = ConstantLikelihood(posetk.TermOptions(weight=2), skeleton)
    return posetk.Objective([likelihood], [FirstRowPrior(posetk.TermOptions(weight=3), skeleton)])


def test_score_is_weighted_and_skips_forbidden_rows(objective, scene):
    scores = objective.score(scene, scattered(scene, scene.random(), 2))
    assert scores.tolist() == [10 * (2 * 1.0 + 3 * 0.5), -np.inf]
    assert objective.likelihoods[0].last_row_count == 1


def test_fast_paths_are_weighted(objective, scene):
    (candidates,) = objective.propose_candidates(scene, objective.likelihoods[0])
    assert set(candidates.scores.flat) == {2}
    factors = objective.get_tree_factors()
    assert {*factors.stiffness, *factors.angles.flat, *factors.elongations.flat} == {3}
    assert set(factors.anchor.flat) == {1}


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (np.inf, r"\+inf"), (-np.inf, "-inf")]
)
def test_invalid_proposal_names_the_likelihood(objective, scene, value, message):
    objective.likelihoods[0].value = value
    with pytest.raises(posetk.PluginError, match=f"'constant' returned .*{message}"):
        objective.propose_candidates(scene, objective.likelihoods[0])


def test_implements_distinguishes_overrides_from_defaults():
    assert ConstantLikelihood.implements("propose")
    assert not ConstantLikelihood.implements("part_map")
    assert not ConstantLikelihood.implements("fit")
    assert posetk.RawLikelihood.implements("fit")
    with pytest.raises(ValueError, match="'partmap'"):
        ConstantLikelihood.implements("partmap")


def test_invalid_factors_are_named_with_their_values():
    with pytest.raises(ValueError, match=r"stiffness must be > 0, got minimum 0\.0"):
        posetk.TreeFactors(np.ones((1, 2)), np.zeros(1), np.ones((1, 4, 4)), np.ones((1, 3)))
