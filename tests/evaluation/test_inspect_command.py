from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from posetk.structures.figures import Figure, ImagePanel
from posetk.visualization.plotting import render_figure


def test_inspect_writes_each_terms_figures(run_cli, synthetic_person):
    synthetic_person[0].save("person.jpg")
    result = run_cli("inspect", "partial", "person.jpg", "--out", "figures", "--person-height", 150)
    assert result.exit_code == 0
    expected = {
        "boundary-maps",
        "interpart-response",
        "boundary-regions",
        "boundary-templates",
        "interpart-ratios",
        "terms",
        "stages",
    }
    assert expected <= {path.stem for path in Path("figures").iterdir()}


def test_inspect_without_a_person_writes_the_maps(run_cli):
    Image.new("RGB", (64, 64)).save("blank.jpg")
    assert run_cli("inspect", "default", "blank.jpg", "--out", "figures").exit_code == 0
    assert {path.stem for path in Path("figures").iterdir()} == {"heatmap-maps", "stages"}


def test_unknown_fixed_part_is_rejected_before_anything_is_written(run_cli, astronaut_path):
    result = run_cli("inspect", "default", astronaut_path, "--out", "figures", "--fix", "haed")
    assert result.exit_code == 2
    assert "'head'" in result.stderr
    assert not Path("figures").exists()


def test_log_ratios_are_red_above_zero_and_blue_below():
    panel = ImagePanel("", np.array([[3.0, -3.0]]), np.full((50, 100, 3), 128, np.uint8))
    pixels = np.asarray(render_figure(Figure("maps", [panel])), int)
    redness = (pixels[..., 0] - pixels[..., 2])[len(pixels) // 2]
    assert redness[len(redness) // 4] > 30
    assert redness[len(redness) * 3 // 4] < -30


@pytest.mark.parametrize(
    "values",
    [
        np.zeros((1, 900)),
        np.full((3, 3), np.nan),
        np.array([[-np.inf, 1]]),
        np.ones((4, 4), bool),
        np.ones((4, 4, 3)),
    ],
)
@pytest.mark.parametrize("background", [None, np.zeros((8, 8, 3), np.uint8)])
@pytest.mark.filterwarnings("error")
def test_degenerate_values_are_rendered(values, background):
    assert render_figure(Figure("maps", [ImagePanel("$x^$", values, background)])).width > 500
