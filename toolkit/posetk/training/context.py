"""`Training`, the argument of a component's `fit`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self, TypeVar, cast

import numpy as np

from posetk.components.base import Component
from posetk.components.model_files import get_model_path, read_model
from posetk.components.objective import Objective
from posetk.components.terms import Likelihood, Prior
from posetk.config import Config
from posetk.datasets import Example, Sides
from posetk.errors import DataError, ModelError
from posetk.pipeline import Pipeline
from posetk.runtime.progress import console, track_progress
from posetk.structures.estimate import Estimate
from posetk.structures.pose import Batch, Skeleton
from posetk.structures.scene import Scene
from posetk.training.cross_fitting import iter_nearest_estimates, split_folds
from posetk.training.instances import PersonInstance, create_instance_scene, select_instances
from posetk.training.sampling import MeasureFunction, sample_instances, sample_measurements
from posetk.typing import Array, BoolArray, FloatArray

_Item = TypeVar("_Item")


class Trainable(Protocol):
    """The method that makes a component trainable by `posetk train`."""

    def fit(self, training: "Training") -> Mapping[str, Array]:
        """Return the model, as plain arrays. They are saved and passed to `load`."""


@dataclass(frozen=True, eq=False)
class Training:
    """Labeled images, and the components that precede the one being trained."""

    train_sets: list[list[Example]]
    """The images to train on, one list for each dataset."""
    validation_sets: list[list[Example]]
    """The last fifth of each dataset (at most 200 images), for calibration and model selection."""
    config: Config
    """The config being trained."""
    upstream_components: list[Component]
    """The representation and the other components that are already trained or loaded."""
    output_directory: Path
    """For checkpoints. It may not exist yet."""
    fitted: tuple[str, ...] = ()
    """The names of the components that are trained on `train_sets` in this run."""

    @property
    def skeleton(self) -> Skeleton:
        """The config's skeleton."""
        return self.upstream_components[0].skeleton

    @cached_property
    def examples(self) -> list[Example]:
        """The images of all of `train_sets`."""
        return [example for examples in self.train_sets for example in examples]

    @cached_property
    def priors(self) -> Objective:
        """An objective of the upstream priors only."""
        return Objective([], [item for item in self.upstream_components if isinstance(item, Prior)])

    def validation(self) -> Self:
        """Return a copy whose `train_sets` are the validation images."""
        if not any(self.validation_sets):
            raise DataError("validation needs a dataset of at least 5 images")
        return replace(self, train_sets=self.validation_sets, validation_sets=[], fitted=())

    def create_rng(self) -> np.random.Generator:
        """Return a new generator seeded with the config's `seed`."""
        return np.random.default_rng(self.config.seed)

    def track_progress(self, items: Sequence[_Item], description: str) -> Iterable[_Item]:
        """Yield `items` while showing a progress bar."""
        return track_progress(items, description)

    def people(self, sides: Sides = "image", max_count: int | None = None) -> list[PersonInstance]:
        """Return up to `max_count` labeled people who are large enough to train on, shuffled.

        With `sides="person"`, datasets that are labeled with image sides are excluded.
        """
        return select_instances(self.train_sets, self.skeleton, sides, self.create_rng(), max_count)

    def sample_people(self, count: int, rng: np.random.Generator) -> list[PersonInstance]:
        """Return `count` draws with replacement from `people()`, favoring the small datasets."""
        return sample_instances(self.people(), self.train_sets, count, rng)

    def poses(self, sides: Sides = "image") -> Batch:
        """Return the pose of each of `people(sides)`, followed by their mirror images."""
        joints = np.array([person.joints for person in self.people(sides)])
        mirrored_joints = joints[:, self.skeleton.mirror_joints] * (-1, 1)
        return self.skeleton.batch_of(np.concatenate([joints, mirrored_joints]))

    def scene(self, person: PersonInstance, scale_error: float = 1.0) -> Scene:
        """Return the person's scene, with their height times `scale_error` as the hint.

        It has their box if the image has other people, or is much larger than they are.
        """
        return create_instance_scene(person, self.skeleton, self.config.seed, scale_error)

    def contrast(
        self, measure: MeasureFunction, image_count: int = 1500
    ) -> tuple[FloatArray, FloatArray]:
        """Return `measure` of the visible labeled parts, and of randomly placed parts.

        Args:
            measure: Takes a scene and a batch, and returns (N, P, ...). Each row has one part.
            image_count: The maximum number of people to sample.

        Returns:
            Positives and negatives, each (samples, P, ...), with NaN where a part is missing.
        """
        people = self.track_progress(self.people(max_count=image_count), "Measuring parts")
        backgrounds = [example for example in self.examples if example.is_background]
        scenes = ((person, self.scene(person)) for person in people)
        return sample_measurements(measure, scenes, backgrounds, self.create_rng())

    def estimates(
        self, max_count: int | None = None, folds: int = 2, hints: bool = True
    ) -> Iterator[tuple[PersonInstance, Scene, Estimate]]:
        """Yield the upstream components' estimate of each labeled person that they detect.

        Likelihoods that were trained on these images are cross-fitted: each fold is searched with
        copies trained on the other folds, so that their errors are those on new images.

        Args:
            max_count: The maximum number of people.
            folds: The number of folds, if any likelihood is cross-fitted.
            hints: Whether scenes get the person's approximate height and, if needed, their box.
        """
        knows_sides = any(component.knows_sides for component in self.upstream_components)
        people = self.people("person" if knows_sides else "image", max_count)
        rng = self.create_rng()
        for fold, (pipeline, fold_people) in enumerate(self.iter_folds(people, folds), start=1):
            tracked_people = self.track_progress(fold_people, f"Searching fold {fold}")
            yield from iter_nearest_estimates(pipeline, tracked_people, hints, rng)

    def iter_folds(
        self, people: Sequence[PersonInstance], folds: int = 2
    ) -> Iterator[tuple[Pipeline, list[PersonInstance]]]:
        """Yield a pipeline of the upstream components for each fold, with the fold's `people`.

        Its likelihoods were not trained on the fold's images. If no likelihood was trained in this
        run, there is only one fold.
        """
        fold_count = folds if any(map(self._needs_refit, self.upstream_components)) else 1
        splits = split_folds(self.train_sets, people, fold_count)
        for fold, (train_sets, fold_people) in enumerate(splits):
            yield self._fit_fold_pipeline(fold, train_sets), fold_people

    def read_previous_model(self, component: Component) -> dict[str, Array] | None:
        """Return the arrays of the model that `component` has before this run, or None."""
        try:
            path = get_model_path(component)
        except ModelError:
            return None
        return read_model(path, component.name, component.requires_finite_model)[0]

    def report_untrained_parts(
        self, component: Component, part_mask: BoolArray, kept_previous: bool
    ) -> None:
        """Tell the user which parts the labels do not cover, if any.

        Args:
            component: The component being trained.
            part_mask: (P,) True for the parts that were not trained.
            kept_previous: Whether they keep their previous model. Otherwise they score zero.
        """
        if names := ", ".join(np.array(self.skeleton.parts)[part_mask]):
            outcome = "keep their previous model" if kept_previous else "score zero"
            console.print(
                f"'{component.name}': these parts have too few labels and {outcome}: {names}"
            )

    def _needs_refit(self, component: Component) -> bool:
        return isinstance(component, Likelihood) and component.name in self.fitted

    def _fit_fold_pipeline(self, fold: int, train_sets: list[list[Example]]) -> Pipeline:
        components: list[Component] = []
        for component in self.upstream_components:
            if self._needs_refit(component):
                component = type(component)(component.options, self.skeleton)
                fold_training = replace(
                    self,
                    train_sets=train_sets,
                    upstream_components=components.copy(),
                    output_directory=self.output_directory / f"fold-{fold}",
                )
                fit_component(component, fold_training)
            components.append(component)
        return Pipeline(self.config, components)


def fit_component(component: Component, training: Training) -> Mapping[str, Array]:
    """Train a component that implements `fit`, load the model into it, and return the model."""
    with component.attribute_errors():
        model = cast(Trainable, component).fit(training)
        component.load(model)
    return model
