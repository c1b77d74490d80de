from pathlib import Path

import pytest

from posetk.formats.base import ExportOptions
from posetk.formats.exporting import create_exporter
from posetk_skeletons import register_representations
from tests.datasets.labels import write_images


@pytest.fixture(autouse=True)
def working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def face_skeleton():
    full_body = next(cls for cls in register_representations() if cls.name == "full_body")
    return full_body.describe(full_body.get_options_type()(face=True))


@pytest.fixture
def export(face_skeleton):
    """Return a function that creates the results' inputs, exports them and returns the notes."""

    def export_results(format_name, output_name, results, skeleton=face_skeleton, **options):
        input_paths = list(dict.fromkeys(result.image for result in results))
        for name in input_paths:
            if name.endswith((".jpg", ".png")) and not Path(name).exists():
                write_images(".", name)
            Path(name).touch()
        exporter = create_exporter(
            format_name, ExportOptions(skeleton, Path(output_name), input_paths, **options)
        )
        for file in exporter.iter_files(iter(results)):
            file.path.parent.mkdir(parents=True, exist_ok=True)
            file.path.write_bytes("".join(file.chunks).encode(file.encoding))
        return exporter.notes

    return export_results
