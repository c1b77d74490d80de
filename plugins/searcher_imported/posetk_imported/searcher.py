"""The `imported` searcher and its options."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field

import posetk
from posetk.ops import logit
from posetk.typing import FloatArray

_UNKNOWN_PROBABILITY = 0.5
"""Stands for a score, confidence or visibility that the file does not give."""


class ImportedOptions(posetk.Options):
    """Options of `imported`."""

    results: Path = Field(
        description="posetk JSON lines or CSV, COCO results or annotations, or OpenPose JSON."
    )
    annotations: Path | None = Field(
        None, description="The COCO file that defines the image ids and joints of COCO results."
    )


class _StoredPerson(NamedTuple):
    """A person in a tenth of the memory of a `Person`."""

    joints: FloatArray
    """(J, 4) x, y, confidence and visibility; NaN where unknown."""
    score: float | None
    box: tuple[float, float, float, float] | None


class _StoredResult(NamedTuple):
    people: list[_StoredPerson]
    error: str | None


class ImportedSearcher(posetk.Searcher):
    """Poses from a results file, scored by whatever terms the config lists."""

    name = "imported"
    options: ImportedOptions

    def __init__(self, options: ImportedOptions, skeleton: posetk.Skeleton) -> None:
        from posetk.formats import ImagePathIndex, read_results

        super().__init__(options, skeleton)
        results: list[tuple[str, _StoredResult]] = []
        self._video_names: set[str] = set()
        sides = set()
        for result in read_results(options.results, options.annotations):
            sides.add(result.sides)
            if result.frame is None:
                people = list(map(self._store_person, result.people))
                results.append((str(result.image), _StoredResult(people, result.error)))
            else:
                self._video_names.add(Path(str(result.image)).name)
        self._results = ImagePathIndex(results)
        self.knows_sides = "image" not in sides

    @classmethod
    def example_options(cls, photo: Path) -> dict[str, object]:
        """Write a results file with one arm in the image `photo`, and return options that read it."""
        joints = {"left_elbow": {"x": 40, "y": 50}, "left_wrist": {"x": 45, "y": 70}}
        results_path = photo.with_name("results.jsonl")
        results_path.write_text(json.dumps({"image": photo.name, "people": [{"joints": joints}]}))
        return {"results": results_path}

    def search(self, scene: posetk.Scene, objective: posetk.Objective) -> list[posetk.Estimate]:
        """Return the people that the file lists for the scene's image.

        Raises:
            PhotoError: The file has no record of the image, or an error record.
        """
        result = self._results.get(scene.name) if scene.name else None
        if result is None:
            if Path(scene.name or "").name in self._video_names:
                raise posetk.PhotoError("poses can be imported for images, not for videos")
            raise posetk.PhotoError(f"{self.options.results} has no record of this image")
        if result.error is not None:
            raise posetk.PhotoError(f"{self.options.results} has an error record: {result.error}")
        return [self._build_estimate(scene, objective, person) for person in result.people]

    def _store_person(self, person: posetk.Person) -> _StoredPerson:
        from posetk.datasets import canonicalize_joint_names

        names = canonicalize_joint_names(self.skeleton.joints, person.joints)
        return _StoredPerson(person.to_array(names), person.score, person.box)

    def _build_estimate(
        self, scene: posetk.Scene, objective: posetk.Objective, person: _StoredPerson
    ) -> posetk.Estimate:
        xy = person.joints[:, :2].copy()
        probabilities = person.joints[:, 2:]
        # Most systems give one number for a joint, which then serves as confidence and visibility.
        probabilities = np.where(np.isnan(probabilities), probabilities[:, ::-1], probabilities)
        confidence, visibility = np.nan_to_num(probabilities, nan=_UNKNOWN_PROBABILITY).T
        pose = self.skeleton.batch_of(xy[None])
        estimate = objective.estimate(scene, pose)
        part_confidence = confidence[self.skeleton.end_joints].min((1, 2))
        return replace(
            estimate,
            joints=xy,
            confidence=confidence,
            visibility=visibility,
            source=np.full_like(estimate.source, "detected"),
            evidence=estimate.evidence + logit(part_confidence) * pose.present[0],
            score=_UNKNOWN_PROBABILITY if person.score is None else person.score,
            box=person.box,
        )
