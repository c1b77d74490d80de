"""The two sources of predictions: a config, which is run, and a file of results."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from posetk.config import get_bundled_configs
from posetk.datasets import Dataset
from posetk.errors import DataError
from posetk.evaluation.cache import ResultCache
from posetk.evaluation.skeletons import DEFAULT_REPRESENTATION, load_skeleton
from posetk.formats.boxes import read_boxes
from posetk.formats.reading import read_results
from posetk.io.json_files import read_json
from posetk.result import Result
from posetk.runner.executors import run_jobs
from posetk.runner.jobs import Job, create_run_spec
from posetk.runner.manifest import find_manifest_path
from posetk.runner.provenance import compute_digest
from posetk.runtime.progress import track_progress
from posetk.structures.pose import Skeleton


@dataclass(frozen=True)
class RunOptions:
    """How configs are run."""

    overrides: Sequence[str] = ()
    plugins: Sequence[Path] = ()
    person_height: float | None = None
    boxes_path: Path | None = None
    """COCO detections or annotations, whose boxes replace the config's own detection."""
    worker_count: int | None = None
    scheduler: str | None = None
    cache_path: Path | None = None
    """A database of earlier results, each under a hash of all that it depends on."""


class PredictionSource(ABC):
    """Results for the images of one dataset."""

    def __init__(self, label: str, dataset: Dataset, options: RunOptions) -> None:
        self.label = label
        self.dataset = dataset
        self.options = options

    @abstractmethod
    def iter_results(self) -> Iterator[Result]:
        """Yield the results. It may be called again."""

    @abstractmethod
    def load_skeleton(self) -> Skeleton:
        """Return the skeleton that the results were made with."""

    @abstractmethod
    def get_provenance(self) -> dict[str, Any] | None:
        """Return the record of what made the results, if there is one."""

    def get_seconds(self) -> list[float]:
        """Return the time that each image took, where that is known."""
        return []


class ResultFileSource(PredictionSource):
    """Stored results, in any format that `read_results` reads."""

    def __init__(self, path: str, dataset: Dataset, options: RunOptions) -> None:
        super().__init__(path, dataset, options)
        self._path = Path(path)
        if not self._path.exists():
            raise DataError(f"{path}: no such results file")
        self._manifest_path = find_manifest_path(self._path)

    def iter_results(self) -> Iterator[Result]:
        return read_results(self._path, self.dataset.coco_path)

    def get_provenance(self) -> dict[str, Any] | None:
        return self._manifest

    def load_skeleton(self) -> Skeleton:
        config = (self._manifest or {}).get("config", {})
        try:
            representation = config.get("representation", DEFAULT_REPRESENTATION)
            if isinstance(representation, str):
                representation = {representation: {}}
            ((name, options),) = representation.items()
            return load_skeleton(name, options, self.options.plugins)
        except (AttributeError, ValueError, ValidationError):
            raise DataError(f"{self._manifest_path}: `config.representation` is invalid") from None

    @cached_property
    def _manifest(self) -> dict[str, Any] | None:
        if self._manifest_path is None:
            return None
        manifest = read_json(self._manifest_path)
        if not isinstance(manifest, dict):
            raise DataError(f"{self._manifest_path}: not a run record: expected a JSON object")
        return manifest


class ConfigSource(PredictionSource):
    """A config, which is validated at once and run when its results are first needed."""

    def __init__(self, label: str, config: str, dataset: Dataset, options: RunOptions) -> None:
        super().__init__(label, dataset, options)
        self._spec = create_run_spec(
            config, options.overrides, options.plugins, options.person_height
        )
        self._cache = ResultCache(options.cache_path)
        self._keys: dict[str, str] = {}
        self._error_lines: dict[str, str] = {}
        self._seconds: list[float] = []

    def iter_results(self) -> Iterator[Result]:
        if not self._keys:
            self._run_uncached_jobs()
        for name, key in self._keys.items():
            cached = self._cache.get_result(key)
            yield Result.model_validate(
                json.loads(cached.line if cached else self._error_lines[name])
            )

    def load_skeleton(self) -> Skeleton:
        return self._spec.pipeline.skeleton

    def get_provenance(self) -> dict[str, Any]:
        provenance = self._spec.get_provenance()
        if path := self.options.boxes_path:
            return provenance | {"boxes": {"file": str(path), "digest": compute_digest([path])}}
        return provenance

    def get_seconds(self) -> list[float]:
        return self._seconds

    def _create_jobs(self) -> list[Job]:
        names = list(dict.fromkeys(str(example.path) for example in self.dataset.examples))
        if self.options.boxes_path is None:
            return [Job(name) for name in names]
        boxes = read_boxes(self.options.boxes_path, self.dataset.coco_path)
        boxes.check_coverage(names)
        return [Job(name, boxes=boxes.get_boxes(name)) for name in names]

    def _run_uncached_jobs(self) -> None:
        provenance = json.dumps(self._spec.get_provenance())
        uncached_jobs = []
        for job in self._create_jobs():
            image_digest = self.options.cache_path and compute_digest([Path(job.name)])
            inputs = json.dumps([provenance, job.name, job.boxes, image_digest])
            self._keys[job.name] = hashlib.sha256(inputs.encode()).hexdigest()
            if cached := self._cache.get_result(self._keys[job.name]):
                self._seconds.append(cached.seconds)
            else:
                uncached_jobs.append(job)
        if not uncached_jobs:
            return
        job_count = len(uncached_jobs)
        job_results = run_jobs(
            self._spec, uncached_jobs, job_count, self.options.worker_count, self.options.scheduler
        )
        for job_result in track_progress(job_results, self.label, job_count):
            if job_result.error:
                self._error_lines[job_result.name] = job_result.line
            else:
                key = self._keys[job_result.name]
                self._cache.store_result(key, job_result.line, job_result.seconds)
                self._seconds.append(job_result.seconds)


def is_config(argument: str) -> bool:
    """Return whether a command-line argument names a config rather than results."""
    path = Path(argument)
    return (
        path.suffix.lower() in (".yaml", ".yml")
        or (argument in get_bundled_configs() and not path.is_file())
        or not (path.suffix or path.exists())
    )


def create_source(argument: str, dataset: Dataset, options: RunOptions) -> PredictionSource:
    """Return the source that `argument` names: a config, or a file or directory of results."""
    if is_config(argument):
        return ConfigSource(argument, argument, dataset, options)
    return ResultFileSource(argument, dataset, options)
