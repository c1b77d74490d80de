"""The base class of the components that supply a skeleton."""

from abc import ABC, abstractmethod
from typing import Any

from posetk.components.base import Component, Options
from posetk.structures.pose import Skeleton


class Representation(Component, ABC):
    """Supplies the skeleton that every other component of a config uses."""

    kind = "representation"

    def __init__(self, options: Options) -> None:
        super().__init__(options, self.describe(options))

    @classmethod
    @abstractmethod
    def describe(cls, options: Any) -> Skeleton:
        """Return the skeleton for `options`, an instance of the class's options type."""
