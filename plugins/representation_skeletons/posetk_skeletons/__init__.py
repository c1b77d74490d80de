"""The bundled skeletons, and skeletons described in YAML files."""

import posetk
from posetk_skeletons.representations import FileSkeleton, FullBody, UpperBody


@posetk.hookimpl
def register_representations() -> list[type[posetk.Representation]]:
    return [FullBody, UpperBody, FileSkeleton]
