"""Selects the exporter of an output format."""

from posetk.formats.base import DirectoryExporter, Exporter, ExportOptions
from posetk.formats.coco_export import CocoAnnotationsExporter, CocoResultsExporter
from posetk.formats.csv import CsvExporter
from posetk.formats.openpose import OpenPoseExporter
from posetk.formats.yolo import YoloExporter

_EXPORTERS: tuple[type[Exporter], ...] = (
    CocoResultsExporter,
    CocoAnnotationsExporter,
    CsvExporter,
    OpenPoseExporter,
    YoloExporter,
)
DIRECTORY_FORMATS = frozenset(
    exporter.name for exporter in _EXPORTERS if issubclass(exporter, DirectoryExporter)
)
"""The formats whose `output_path` is a directory."""


def create_exporter(format_name: str, options: ExportOptions) -> Exporter:
    """Return the exporter for a value of `--format`. Call it before the run, to fail early.

    Raises:
        ConfigError: The format needs an `output_path`.
        DataError: `annotations_path` is invalid, or lists none of the inputs.
    """
    return {exporter.name: exporter for exporter in _EXPORTERS}[format_name](options)
