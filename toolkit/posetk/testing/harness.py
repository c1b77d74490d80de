"""Builds a component under test, and the scenes, batches and estimates to call it with."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
from PIL import Image

from posetk.components.base import Component, TermOptions
from posetk.components.model_files import get_model_path, load_model, read_model
from posetk.components.objective import Objective
from posetk.components.representation import Representation
from posetk.components.stages import FrameEstimates, Postprocessor, Searcher, VideoPostprocessor
from posetk.components.terms import Likelihood, Prior
from posetk.config import SECTIONS, Config, read_config
from posetk.datasets import hold_out, read_dataset
from posetk.errors import ModelError
from posetk.pipeline import build_components
from posetk.registry import get_registry
from posetk.structures.estimate import Estimate
from posetk.structures.pose import Batch, Skeleton
from posetk.structures.scene import Scene
from posetk.testing.synthetic import draw_synthetic_person, write_dataset
from posetk.training.context import Trainable, Training
from posetk.training.sampling import scattered
from posetk.typing import Array, FloatArray

# The bundled components that surround the one under test, which replaces its own section.
_BASE_CONFIG = {"representation": "full_body", "priors": "kinematic", "searcher": "tree"}
_POSTPROCESSOR_BASE_CONFIG = _BASE_CONFIG | {"likelihoods": "hog"}
_TRAINING_IMAGE_COUNT = 60
_FRAME_COUNT = 10
_FRAME_RATE = 30
_POSITION_NOISE_STD = 3
"""In pixels, for the configurations near the true pose."""


class _OracleLikelihood(Likelihood):
    """Scores closeness to the true pose, so that searchers are tested apart from any detector."""

    name = "oracle"
    true_pose: Batch

    def score(self, scene: Scene, batch: Batch) -> FloatArray:
        distance = np.abs(batch.centre - self.true_pose.centre).sum(2)
        alignment = np.cos(batch.angle - self.true_pose.angle)
        return (3 + 3 * alignment - distance / 3) * batch.present


class ComponentHarness:
    """A component in a minimal config. If it has no model yet, it is trained on synthetic people."""

    def __init__(
        self, name: str, options: Mapping[str, Any], plugins: Sequence[str | Path]
    ) -> None:
        self.component_type = get_registry(plugins).find(name).component
        self.is_term = issubclass(self.component_type, Likelihood | Prior)
        self._options = options
        self._plugins = plugins

    @cached_property
    def directory(self) -> Path:
        """A temporary directory, deleted with the harness."""
        self._temporary_directory = TemporaryDirectory()
        return Path(self._temporary_directory.name)

    @property
    def skeleton(self) -> Skeleton:
        """The config's skeleton."""
        return self._unloaded_component.skeleton

    @cached_property
    def component(self) -> Any:
        """The component under test, with its model loaded."""
        component = self._unloaded_component
        if component.implements("fit"):
            component.load(self.model)
        return component

    @cached_property
    def model(self) -> Mapping[str, Array]:
        """The arrays of the component's own model, or else of one trained on synthetic people."""
        component = self._unloaded_component
        try:
            path = get_model_path(component)
        except ModelError:
            return cast(Trainable, component).fit(self._create_training())
        return read_model(path, component.name, component.requires_finite_model)[0]

    @cached_property
    def objective(self) -> Objective:
        """The objective for a searcher or a postprocessor: the oracle and the priors."""
        oracle = _OracleLikelihood(TermOptions(), self.skeleton)
        oracle.true_pose = self._true_pose
        return Objective([oracle], [item for item in self._components if isinstance(item, Prior)])

    def create_scene(self) -> Scene:
        """Return a new scene of the synthetic person, with a box since a detector may miss them."""
        image = self._synthetic_person[0].copy()
        box = (1.0, 1.0, image.width - 2.0, image.height - 2.0)
        return Scene(image, self.skeleton, self.skeleton.height, box, str(self._image_path))

    def create_batch(self, row_count: int = 24) -> Batch:
        """Return the true pose, then poses near it and random ones, each with some parts absent."""
        rng = np.random.default_rng(2)
        perturbed = self._true_pose[np.zeros(row_count // 2, int)]
        perturbed.centre[1:] += rng.normal(0, _POSITION_NOISE_STD, perturbed.centre[1:].shape)
        random_poses = scattered(self.create_scene(), rng, row_count - len(perturbed))
        batch = Batch.concatenate([perturbed, random_poses])
        draws = rng.random(batch.present[1:].shape)
        batch.present[1:] = draws < rng.uniform(0.1, 0.9, (row_count - 1, 1))
        batch.layer[:] = rng.integers(3, size=batch.layer.shape)
        batch.scale[1:] = rng.choice([1, 1, 1.05, 1.3], row_count - 1)
        return batch

    def create_estimate(self) -> Estimate:
        """Return the true pose as a searcher would report it."""
        return self.objective.estimate(self.create_scene(), self._true_pose.copy())

    def create_frames(self, scene: Scene, estimate: Estimate) -> list[FrameEstimates]:
        """Return a short video in which nothing moves."""
        return [
            FrameEstimates(scene, index / _FRAME_RATE, [estimate]) for index in range(_FRAME_COUNT)
        ]

    def score(self, batch: Batch, scene: Scene | None = None, component: Any = None) -> Any:
        """Return the unvalidated result of the likelihood's or the prior's `score`."""
        term = component or self.component
        if isinstance(term, Prior):
            return term.score(batch)
        return term.score(scene or self.create_scene(), batch)

    def compute_estimates(
        self, scene: Scene | None = None, estimate: Estimate | None = None, component: Any = None
    ) -> Any:
        """Return the searcher's result, or a list of the postprocessor's results for `estimate`."""
        stage: Searcher | Postprocessor = component or self.component
        scene = scene or self.create_scene()
        if isinstance(stage, Searcher):
            return stage.search(scene, self.objective)
        estimate = estimate or self.create_estimate()
        if isinstance(stage, VideoPostprocessor):
            frames = stage.revise_video(iter(self.create_frames(scene, estimate)))
            return [item for frame in frames for item in frame.estimates]
        return [stage.revise(scene, self.objective, estimate)]

    def compute_outputs(self, component: Any = None) -> dict[str, Array]:
        """Return named arrays that summarize the component's behavior, whatever its kind."""
        if self.is_term:
            return {"scores": self.score(self.create_batch(), component=component)}
        if issubclass(self.component_type, Representation):
            skeleton = self.component_type.describe(self._unloaded_component.options)
            return {"lengths": skeleton.lengths}
        return {
            f"estimates[{index}].{name}": values
            for index, estimate in enumerate(self.compute_estimates(component=component))
            for name, values in get_estimate_arrays(estimate).items()
        }

    @property
    def _image_path(self) -> Path:
        return self.directory / "person.png"

    @cached_property
    def _config(self) -> Config:
        component_type = self.component_type
        options = component_type.example_options(self._image_path) | dict(self._options)
        section = next(section for section, kind in SECTIONS.items() if kind == component_type.kind)
        is_postprocessor = issubclass(component_type, Postprocessor)
        base = _POSTPROCESSOR_BASE_CONFIG if is_postprocessor else _BASE_CONFIG
        return read_config({**base, section: {component_type.name: options}}, plugins=self._plugins)

    @cached_property
    def _components(self) -> list[Component]:
        components = build_components(self._config)
        # The bundled models do not cover an arbitrary skeleton.
        if not issubclass(self.component_type, Representation):
            for component in components:
                if component.implements("fit") and type(component) is not self.component_type:
                    load_model(component)
        return components

    @property
    def _unloaded_component(self) -> Component:
        return next(item for item in self._components if type(item) is self.component_type)

    @cached_property
    def _synthetic_person(self) -> tuple[Image.Image, FloatArray]:
        person = draw_synthetic_person(self.skeleton, np.random.default_rng(1))
        return person.image, person.joints

    @cached_property
    def _true_pose(self) -> Batch:
        endpoints = self.skeleton.compute_endpoints(self._synthetic_person[1][None])
        return Batch.from_ends(self.skeleton, endpoints, 1.0)

    def _create_training(self) -> Training:
        labels_path = write_dataset(self.skeleton, self.directory / "data", _TRAINING_IMAGE_COUNT)
        mask_directory = labels_path.parent / "photos"
        splits = [hold_out(read_dataset(path).examples) for path in (labels_path, mask_directory)]
        return Training(
            [train_set for train_set, _ in splits],
            [validation_set for _, validation_set in splits],
            self._config,
            self._components[: self._components.index(self._unloaded_component)],
            self.directory,
        )


def get_batch_arrays(batch: Batch) -> dict[str, Array]:
    """Return the arrays of `batch` by field name."""
    return {name: value for name, value in vars(batch).items() if isinstance(value, np.ndarray)}


def get_estimate_arrays(estimate: Estimate) -> dict[str, Array]:
    """Return the numeric arrays of `estimate` by field name."""
    return {f"pose.{name}": values for name, values in get_batch_arrays(estimate.pose).items()} | {
        "joints": estimate.joints,
        "confidence": estimate.confidence,
        "visibility": estimate.visibility,
    }
