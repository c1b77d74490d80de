import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from posetk.evaluation import sources
from posetk.evaluation.cache import get_cache_path


def remove_wrists(joints):
    return {name: joint for name, joint in joints.items() if "wrist" not in name}


@pytest.fixture
def small_dataset(synthetic_dataset, run_cli):
    """A copy of the first three synthetic images, which a test may change."""
    content = json.loads(synthetic_dataset.read_text())
    del content["images"][3:], content["annotations"][3:]
    for annotation in content["annotations"]:
        annotation["bbox"] = [10, 10, 60, 60]
    Path("set/photos").mkdir(parents=True)
    for image in content["images"]:
        shutil.copy(synthetic_dataset.parent / image["file_name"], "set/photos")
    Path("set/labels.json").write_text(json.dumps(content))
    return "set/labels.json"


def test_constant_difference_has_an_interval_of_zero_width(
    run_cli, write_results, synthetic_dataset
):
    files = write_results("a.jsonl"), write_results("b.jsonl", remove_wrists)
    baseline, other = json.loads(
        run_cli("compare", *files, "--data", synthetic_dataset, "--json").stdout
    )
    assert baseline["differences"] == {}
    assert other["differences"]["pcp"] == pytest.approx({"change": -20, "low": -20, "high": -20})


def test_hidden_auc_interval_is_paired(run_cli, write_results, synthetic_dataset):
    rng = np.random.default_rng(0)

    def randomize_visibility(joints):
        return {name: joint | {"visibility": rng.uniform()} for name, joint in joints.items()}

    write_results("random.jsonl", randomize_visibility)
    files = "random.jsonl", "random.jsonl", write_results("exact.jsonl")
    _, same, exact = json.loads(
        run_cli("compare", *files, "--data", synthetic_dataset, "--json").stdout
    )
    assert same["differences"]["hidden_auc"] == {"change": 0, "low": 0, "high": 0}
    difference = exact["differences"]["hidden_auc"]
    assert difference["low"] < 50 < difference["high"]
    assert difference["high"] - difference["low"] < 20


def test_report_embeds_its_images_and_escapes_names(run_cli, write_results, synthetic_dataset):
    files = write_results("a.jsonl"), write_results("<script>alert(1)<$x^$.jsonl", remove_wrists)
    result = run_cli("compare", *files, "--data", synthetic_dataset, "--report", "r.html")
    page = Path("r.html").read_text()
    assert "-20.0 [-20.0, -20.0]" in result.stdout
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count("data:image/jpeg") == 8
    assert "No oks_ap" in page


def test_only_changed_inputs_are_run_again(run_cli, small_dataset, box_config, monkeypatch):
    job_counts = []
    run_jobs = sources.run_jobs

    def count_jobs(spec, jobs, *arguments):
        job_counts.append(len(jobs))
        return run_jobs(spec, jobs, *arguments)

    def sweep_seeds(values, *options):
        job_counts.clear()
        result = run_cli(
            "compare", *box_config, "--sweep", f"seed={values}", "--data", small_dataset, *options
        )
        assert result.exit_code == 0, result.stderr
        return sum(job_counts)

    monkeypatch.setattr(sources, "run_jobs", count_jobs)
    assert [sweep_seeds("1,2"), sweep_seeds("1,2"), sweep_seeds("1,3")] == [6, 0, 3]
    with Image.open("set/photos/figure0002.jpg") as image:
        image.rotate(5).save("set/photos/figure0002.jpg")
    assert sweep_seeds("1,2") == 2
    assert sweep_seeds("1,2", "--boxes", small_dataset) == 6


def test_corrupt_cache_is_named(run_cli, small_dataset, box_config):
    get_cache_path().parent.mkdir(parents=True)
    get_cache_path().write_text("not a database" * 100)
    result = run_cli("compare", "box.yaml", *box_config, "--data", small_dataset)
    assert result.exit_code == 2
    assert "results.sqlite" in result.stderr


def test_ablation_names_the_components_that_cannot_be_disabled(run_cli, small_dataset):
    result = run_cli(
        "compare", "default", "--ablate", "--data", small_dataset, "--jobs", 1, "--no-cache"
    )
    assert "without calibration" in result.stdout
    assert "'kinematic' cannot be left out" in result.stderr
    assert not get_cache_path().exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["default"], "two configs"),
        (["default", "--sweep", ""], "KEY=VALUE,VALUE"),
        (["default", "--sweep", "seed=1"], "KEY=VALUE,VALUE"),
        (["default", "--sweep", "seed=1,2", "--ablate"], "either --sweep or --ablate"),
        (["absent.jsonl", "default"], "absent.jsonl"),
        (["default", "default", "--report", "set/labels.json"], "must end in .html"),
    ],
)
def test_invalid_usage_is_rejected(run_cli, small_dataset, arguments, message):
    result = run_cli("compare", *arguments, "--data", small_dataset)
    assert result.exit_code == 2
    assert message in result.stderr
