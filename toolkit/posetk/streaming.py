"""Turns many images or frames into a stream of results, without accumulating the images."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from posetk.errors import ConfigError, PhotoError
from posetk.io.images import ImageSource, open_image
from posetk.result import Result

if TYPE_CHECKING:
    from posetk.video import ProcessedFrame


def validate_image_iterable(images: object, parameter_name: str) -> None:
    """Raise ConfigError for a single image: a path iterates as characters, and an array as rows."""
    is_one_array = isinstance(images, np.ndarray) and (
        images.ndim == 2 or (images.ndim == 3 and images.shape[2] in (1, 3, 4))
    )
    if is_one_array or isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise ConfigError(
            f"{parameter_name} must be an iterable of images, such as a list of paths or arrays, "
            f"got one {type(images).__name__}"
        )


def map_images(
    estimate_image: Callable[[ImageSource], Result],
    images: Iterable[ImageSource],
    joint_names: Sequence[str],
    worker_count: int | None,
) -> Iterator[Result]:
    """Return an iterator of each image's result or error record, in order.

    Args:
        estimate_image: Called in the workers, so it must pickle. It may raise PhotoError.
        images: Consumed lazily.
        joint_names: The `joint_names` of the error records.
        worker_count: As for `ProcessPool`.
    """
    from posetk.runtime.processes import map_adaptively

    task = _ImageTask(estimate_image, joint_names)
    item_count = len(images) if isinstance(images, Sized) else None
    detached_images = map(_detach_image, images)
    return map_adaptively(
        task.process_image, detached_images, item_count, worker_count, task.report_crash
    )


def attach_latest_frame(processed_frames: Iterable["ProcessedFrame"]) -> Iterator[Result]:
    """Yield the results, each holding its frame's image until the next one is requested."""
    for frame, result, _ in processed_frames:
        result.attach_image(frame.lazy_image)
        yield result
        result.attach_image(None)


@dataclass(frozen=True)
class _ImageTask:
    estimate_image: Callable[[ImageSource], Result]
    joint_names: Sequence[str]

    def process_image(self, image: ImageSource | PhotoError) -> Result:
        if isinstance(image, PhotoError):
            return self._create_error_result(image, str(image))
        try:
            result = self.estimate_image(image)
        except PhotoError as error:
            return self._create_error_result(image, str(error))
        result.attach_image(None)
        return result

    def report_crash(self, image: ImageSource | PhotoError) -> Result:
        return self._create_error_result(image, "the worker process died, possibly out of memory")

    def _create_error_result(self, image: ImageSource | PhotoError, reason: str) -> Result:
        result = Result(image=image if isinstance(image, str) else None, error=reason)
        result.attach_joint_names(self.joint_names)
        return result


def _detach_image(image: ImageSource) -> ImageSource | PhotoError:
    """Return a form of `image` that pickles, and that the caller cannot later modify or close."""
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, np.ndarray):
        return image.copy()
    try:
        return open_image(image)
    except PhotoError as error:
        return error
