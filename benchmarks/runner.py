"""Time and peak memory of `posetk run --resume`."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from common import ASTRONAUT_PATH, BenchmarkSettings, format_markdown_table
from timing import USAGE_COLUMNS, measure_command

_IMAGE_COUNTS = (10_000, 100_000)


def measure_resume(settings: BenchmarkSettings) -> str:
    """Return a Markdown table for finished runs of `default`, with one person in each image."""
    rows = [["`--resume`", "images", *USAGE_COLUMNS]]
    for image_count in map(settings.limit_count, _IMAGE_COUNTS):
        with TemporaryDirectory() as name:
            input_directory = Path(name, "images")
            results_path = Path(name, "results.jsonl")
            _write_finished_run(input_directory, results_path, image_count)
            arguments = ("run", "default", input_directory, "--out", results_path, "--resume")
            measurements = {"Without a state file": measure_command(*arguments)}
            measurements["Nothing to do"] = measure_command(*arguments)
            replaced_path = input_directory / "000001.jpg"
            replaced_path.unlink()
            shutil.copy(ASTRONAUT_PATH, replaced_path)
            measurements["One image replaced"] = measure_command(*arguments)
        for label, usage in measurements.items():
            rows.append([label, f"{image_count:,}", *usage.format_cells()])
    return format_markdown_table(rows)


def _write_finished_run(input_directory: Path, results_path: Path, image_count: int) -> None:
    """Write `image_count` links to one image, each with a copy of its record."""
    measure_command("run", "default", ASTRONAUT_PATH, "--out", results_path)
    record = json.loads(results_path.read_text())
    Path(f"{results_path}.run.state").unlink()
    input_directory.mkdir()
    with results_path.open("w") as file:
        for index in range(image_count):
            path = input_directory / f"{index:06}.jpg"
            path.symlink_to(ASTRONAUT_PATH)
            print(json.dumps(record | {"image": str(path)}), file=file)
