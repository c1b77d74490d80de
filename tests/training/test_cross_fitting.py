from pathlib import Path

from tests.helpers import write_plugin_file

SPY_PLUGIN = """
import numpy as np
import posetk

class SpyLikelihood(posetk.Likelihood):
    name = "spy"

    def fit(self, training):
        return {"paths": np.array([str(example.path) for example in training.examples])}

    def score(self, scene, batch):
        return np.full(batch.present.shape, 9.0 if scene.name in self.model["paths"] else 1.0)

class OneEstimateSearcher(posetk.Searcher):
    name = "one_estimate"

    def search(self, scene, objective):
        return [objective.estimate(scene, posetk.training.scattered(scene, scene.random(), 1))]

@posetk.hookimpl
def register_likelihoods():
    return [SpyLikelihood]

@posetk.hookimpl
def register_searchers():
    return [OneEstimateSearcher]
"""
RECORDING_POSTPROCESSOR = """
def fit(self, training):
    print(*(estimate.terms["spy"][0] for _, _, estimate in training.estimates()))
    return {}
def revise(self, scene, objective, estimate): ...
"""


def test_estimates_come_from_likelihoods_not_trained_on_their_image(
    run_cli, tmp_path, synthetic_dataset
):
    Path("spy.py").write_text(SPY_PLUGIN)
    recorder = write_plugin_file(tmp_path, RECORDING_POSTPROCESSOR, "Postprocessor")
    Path("config.yaml").write_text(
        "representation: full_body\nlikelihoods: spy\nsearcher: one_estimate\npostprocessors: custom"
    )
    plugins = "--plugin", "spy.py", "--plugin", recorder
    result = run_cli("train", "config.yaml", synthetic_dataset, *plugins, "--out", "out")
    assert result.stdout.split() == ["1.0"] * 72
