"""The base classes of the five kinds of component, their objective and their model files."""

from posetk.components.base import Component, ModelOption, Options, TermOptions
from posetk.components.model_files import get_model_path, get_name_indices, read_model
from posetk.components.objective import Objective
from posetk.components.representation import Representation
from posetk.components.stages import FrameEstimates, Postprocessor, Searcher, VideoPostprocessor
from posetk.components.terms import Likelihood, Prior

__all__ = [
    "Component",
    "FrameEstimates",
    "Likelihood",
    "ModelOption",
    "Objective",
    "Options",
    "Postprocessor",
    "Prior",
    "Representation",
    "Searcher",
    "TermOptions",
    "VideoPostprocessor",
    "get_model_path",
    "get_name_indices",
    "read_model",
]
