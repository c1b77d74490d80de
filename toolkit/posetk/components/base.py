"""`Component`, the base class of every kind, and the base classes of its options."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, ClassVar, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from posetk.errors import PluginError, PosetkError, format_plugin_exception
from posetk.structures.pose import Skeleton
from posetk.typing import Array

OPTIONAL_METHODS = (
    "fit",
    "load",
    "part_map",
    "propose",
    "beliefs",
    "illustrate",
    "factors",
    "check",
)
MAX_WEIGHT = 1e6
"""Scores are summed in float32, so a much larger weight would overflow."""

ALLOWS_MODEL_NAME = object()
ModelOption: TypeAlias = Annotated[Path | None, ALLOWS_MODEL_NAME]
"""The type of an option that is a model file or, without a suffix, the name of a bundled model."""


class Options(BaseModel):
    """A component's options, as pydantic fields. A relative `Path` is relative to its config."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    enabled: bool = Field(True, description="False removes the component from the pipeline.")
    model: ModelOption = Field(
        None, description="A file from `posetk train`, or the name of a model in the plugin."
    )


class TermOptions(Options):
    """The options of a likelihood or a prior."""

    weight: float = Field(
        1.0, ge=0, le=MAX_WEIGHT, description="Multiplies the term's log ratios. 0 disables it."
    )


class Component:
    """The base class of every kind of component.

    A subclass sets `name`, and declares its options by annotating `options` with a subclass of
    `Options`. A trainable one also defines `fit(training)`, which returns a dict of arrays.
    One instance may process several images at once in different threads, so keep per-image state
    in `Scene.derive`, not in attributes.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    """The component's key in a config."""
    options: Options
    """The validated options."""
    skeleton: Skeleton
    """The config's skeleton."""
    knows_sides: bool = False
    """Whether the component distinguishes the person's anatomical left from their right."""
    requires_finite_model: ClassVar[bool] = False
    """Whether a model file that contains infinity is rejected. One with NaN always is."""

    def __init__(self, options: Options, skeleton: Skeleton) -> None:
        self.options = options
        self.skeleton = skeleton

    def load(self, model: Mapping[str, Array]) -> None:
        """Optional: load the arrays that `fit` returned. The default stores them as `self.model`.

        Raise ValueError if they are incompatible with the options or the skeleton.
        """
        self.model = model

    @classmethod
    def example_options(cls, photo: Path) -> dict[str, object]:
        """Optional: return values of the required options, for the contract checks.

        `photo` names the checks' image, in a temporary directory that may be written to.
        """
        return {}

    @classmethod
    @contextmanager
    def attribute_errors(cls) -> Iterator[None]:
        """Convert an exception in the block to a PluginError with the plugin's file and line."""
        try:
            yield
        except (PosetkError, MemoryError):
            raise
        except Exception as error:
            description = format_plugin_exception(error, cls.__module__.partition(".")[0])
            raise PluginError(f"the {cls.kind} '{cls.name}' raised {description}") from error

    @classmethod
    def get_options_type(cls) -> type[Options]:
        """Return the class that `options` is annotated with."""
        owner = next(base for base in cls.__mro__ if "options" in inspect.get_annotations(base))
        annotation = inspect.get_annotations(owner)["options"]
        # `typing.get_type_hints` would also evaluate the other annotations, which may name types
        # that are imported only under TYPE_CHECKING.
        while isinstance(annotation, str):
            annotation = eval(annotation, vars(sys.modules[owner.__module__]), dict(vars(owner)))
        return annotation

    @classmethod
    def implements(cls, method: str) -> bool:
        """Return whether the class defines the optional `method`, instead of inheriting a default."""
        if method not in OPTIONAL_METHODS:
            raise ValueError(f"method must be one of {OPTIONAL_METHODS}, got {method!r}")
        kind_class = next(base for base in reversed(cls.__mro__) if "kind" in vars(base))
        return getattr(cls, method, None) is not getattr(kind_class, method, None)

    @classmethod
    def uses_model_option(cls) -> bool:
        """Return whether `model` has an effect: the class is trainable, or redeclares the option."""
        return cls.implements("fit") or any(
            "model" in inspect.get_annotations(base)
            for base in cls.get_options_type().__mro__
            if base is not Options
        )
