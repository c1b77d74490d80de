"""Array types for annotations. Docstrings give the shapes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

__all__ = ["Array", "BoolArray", "FloatArray", "IntArray"]

Array: TypeAlias = NDArray[Any]
"""An array of any dtype."""
FloatArray: TypeAlias = NDArray[np.floating[Any]]
"""An array of floats of any width."""
IntArray: TypeAlias = NDArray[np.integer[Any]]
"""An array of integers of any width."""
BoolArray: TypeAlias = NDArray[np.bool_]
"""An array of booleans."""
