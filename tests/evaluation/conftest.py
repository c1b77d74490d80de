import json
from pathlib import Path

import pytest

from posetk.datasets import read_dataset


@pytest.fixture
def write_results(synthetic_dataset):
    """Writes a dataset's labels as results; `transform` changes each person's joints."""

    def write(path, transform=dict, dataset=synthetic_dataset, **fields):
        lines = []
        for example in read_dataset(dataset).examples:
            label = example.people[0]
            rows = zip(label.names, label.xy.tolist(), label.visible.tolist(), strict=True)
            joints = {
                name: {"x": x, "y": y, "confidence": 0.8, "visibility": visibility}
                for name, (x, y), visibility in rows
            }
            record = {"image": str(example.path), "people": [{"joints": transform(joints)}]}
            lines.append(json.dumps(record | fields) + "\n")
        Path(path).write_text("".join(lines))
        return path

    return write


@pytest.fixture
def write_labels(synthetic_dataset):
    """Writes the synthetic dataset's COCO file again, after `edit` has changed its content."""

    def write(edit):
        content = json.loads(synthetic_dataset.read_text())
        for image in content["images"]:
            image["file_name"] = str(synthetic_dataset.parent / image["file_name"])
        for annotation in content["annotations"]:
            annotation["bbox"] = [10, 10, 60, 60]
        edit(content)
        Path("labels.json").write_text(json.dumps(content))
        return "labels.json"

    return write


@pytest.fixture
def box_config(run_cli):
    """The arguments that run `box_searcher.py` in this process."""
    Path("box.yaml").write_text("{representation: full_body, searcher: {box: {}}}")
    return ("box.yaml", "--plugin", Path(__file__).with_name("box_searcher.py"), "--jobs", 1)


@pytest.fixture
def evaluate_json(run_cli):
    """Runs `posetk eval --json`, which must succeed, and returns its output."""

    def evaluate(*arguments):
        result = run_cli("eval", *arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return evaluate
