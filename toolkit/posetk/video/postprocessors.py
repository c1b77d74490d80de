"""Chooses the video postprocessors of a pipeline."""

from collections.abc import Sequence
from pathlib import Path

from posetk.components.base import Component
from posetk.components.stages import VideoPostprocessor
from posetk.config import Config
from posetk.io.yaml_files import read_yaml
from posetk.registry import get_registry


def load_video_postprocessors(
    config: Config, components: Sequence[Component]
) -> list[VideoPostprocessor]:
    """Return the video postprocessors among a config's `components`, plus the defaults.

    Trackers come first, then the config's others in its order, then the remaining defaults.
    """
    listed = [component for component in components if isinstance(component, VideoPostprocessor)]
    defaults = read_yaml(Path(__file__).with_name("defaults.yaml"))
    has_tracker = any(component.assigns_track_ids for component in listed)
    default_names = (
        defaults["others"] if has_tracker else [defaults["tracker"], *defaults["others"]]
    )
    excluded_names = {component.name for component in listed} | config.disabled
    for name in default_names:
        if name not in excluded_names:
            component_type = get_registry().find(name, "postprocessor").component
            assert issubclass(component_type, VideoPostprocessor)
            listed.append(
                component_type(component_type.get_options_type()(), components[0].skeleton)
            )
    return sorted(listed, key=lambda component: not component.assigns_track_ids)
