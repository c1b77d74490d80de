import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import ImageOps

from tests.datasets.labels import write_json
from tests.helpers import read_jsonl

PAGE_PATH = Path(__file__).parents[2] / "docs/labeling.md"
IMAGE_COUNT = 5


def write_corrected_export(labels_path):
    """Move every labeled joint by a pixel, and lay the labels out as CVAT's export does."""
    content = json.loads(Path(labels_path).read_text())
    content["info"] = {"description": ""}
    for annotation in content["annotations"]:
        annotation["keypoints"][::3] = [x and x + 1 for x in annotation["keypoints"][::3]]
    write_json("corrected/annotations/person_keypoints_default.json", content)
    shutil.copytree("photos", "corrected/images/default")


def test_commands_lead_from_images_to_a_fine_tuned_model(run_cli, astronaut):
    pytest.importorskip("torch")
    Path("photos").mkdir()
    for index in range(IMAGE_COUNT):
        ImageOps.crop(astronaut, index).resize((256, 256)).save(f"photos/{index}.jpg")
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE_PATH.read_text(), re.DOTALL))
    for command in commands.splitlines():
        _, *arguments = shlex.split(command)
        if arguments[0] == "train":
            write_corrected_export("labels.json")
            arguments = [re.sub(r"steps=\d+", "steps=1", argument) for argument in arguments]
            arguments += ["--set", "likelihoods.heatmap.train.batch=2"]
        result = run_cli(*arguments)
        assert result.exit_code == 0, f"{command}\n{result.stderr}"
    assert Path("labels.json.cvat-labels.json").is_file()
    assert Path("tuned/heatmap.npz").is_file()
    assert [len(record["people"]) for record in read_jsonl("results.jsonl")] == [1] * IMAGE_COUNT
