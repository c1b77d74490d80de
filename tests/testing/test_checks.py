import pytest

from posetk.registry import get_registry
from posetk.testing import ContractError, checks_for
from tests.helpers import write_plugin_file

BUNDLED_NAMES = sorted(
    entry.component.name for entry in get_registry().entries if entry.origin == "posetk"
)
SCORE = "def score(self, scene, batch):\n    "
VALID_SCORE = SCORE + "return batch.present * 1.0\n"
PROPOSE_WITH_CANCELING_ERRORS = """\
def propose(self, scene):
    batch = posetk.Batch.empty(self.skeleton, 2)
    batch.present[:] = True
    return [posetk.Candidates(batch, np.resize([4.0, -2.0], batch.present.shape))]"""
DESCRIBE_WITH_TWO_MIRRORS = """\
@classmethod
def describe(cls, options):
    parts = {'p': dict(start='a', end='b', length=30)}
    fields = dict(height=99, joints=[*'abc'], mirror=[[*'ab'], [*'bc']], parts=parts)
    return posetk.Skeleton(posetk.description.Description(**fields))"""
# The check's name, the base class, the class body, and the values that the message must give.
BROKEN_COMPONENTS = [
    ("shapes_and_types", "Likelihood", SCORE + "return batch.scale", "shape (24, 10), got (24,)"),
    ("no_nan", "Likelihood", SCORE + "return np.where(batch.present, np.nan, 0)", "scores[0, 0] is nan"),
    ("rows_are_independent", "Likelihood", SCORE + "return batch.present * len(batch) / 2", "is 12.0; expected 0.5"),
    ("absent_parts_add_nothing", "Likelihood", SCORE + "return np.ones(batch.present.shape)", "is 1.0; expected 0"),
    ("inputs_are_untouched", "Likelihood", SCORE + "batch.scale[:] += 1; return batch.angle", "scale[0] is 2.0; expected 1.0"),
    ("results_repeat", "Likelihood", SCORE + "return batch.present * np.random.rand()", "scores[0, 0] is 0."),
    ("parts_off_the_edge", "Likelihood", SCORE + "x, y = batch.centre.astype(int).T; return scene.pixels[y, x, 0].T", "custom_plugin.py, line 8"),
    ("empty_batches", "Likelihood", SCORE + "return batch.present / batch.scale.max()", "ValueError: zero-size"),
    ("fast_paths_agree", "Likelihood", VALID_SCORE + "def part_map(self, scene, part, grid):\n    return np.zeros(grid.shape)", "part_map(part=0)[0, 0, 0] is 0.0; expected 1.0"),
    ("fast_paths_agree", "Likelihood", VALID_SCORE + PROPOSE_WITH_CANCELING_ERRORS, "by 3 on average"),
    ("fast_paths_agree", "Likelihood", "scores_parts_apart = True\n" + SCORE + "return batch.present * batch.present.mean(1, keepdims=True)", "is 1.0; expected 0.1"),
    ("saved_models_load_the_same", "Likelihood", "gain = 1.0\ndef fit(self, training):\n    self.gain = 2.0; return {}\n" + SCORE + "return batch.present * self.gain", "is 1.0; expected 2.0"),
    ("estimates_are_well_formed", "Postprocessor", "def revise(self, scene, objective, estimate):\n    return replace(estimate, score=7)", "[0, 1], got 7"),
    ("frames_are_preserved", "VideoPostprocessor", "def revise_video(self, frames):\n    yield next(frames)", "got [0.0]"),
    ("frames_are_preserved", "VideoPostprocessor", "assigns_track_ids = True\ndef revise_video(self, frames):\n    yield from frames", "track_ids [None]"),
    ("joints_survive_the_parts", "Representation", DESCRIBE_WITH_TWO_MIRRORS, "joints[0] is a"),
]  # fmt: skip


@pytest.mark.parametrize("name", BUNDLED_NAMES)
def test_bundled_component_passes_its_checks(name):
    # `calibration` has no model of its own name, and training one would take seconds.
    for check in checks_for(name, {"model": "pictorial"} if name == "calibration" else {}):
        check()


@pytest.mark.parametrize(
    ("check_name", "base", "body", "expected_substring"),
    BROKEN_COMPONENTS,
    ids=[check_name for check_name, *_ in BROKEN_COMPONENTS],
)
def test_failed_check_reports_the_offending_values(
    tmp_path, check_name, base, body, expected_substring
):
    checks = checks_for("custom", plugins=[write_plugin_file(tmp_path, body, base)])
    (check,) = (check for check in checks if str(check) == check_name)
    with pytest.raises(ContractError, match=f"'custom' fails {check_name}") as error_info:
        check()
    assert expected_substring in str(error_info.value)


def test_exception_that_fails_every_check_is_printed_once(run_cli, tmp_path):
    plugin = write_plugin_file(tmp_path, SCORE + "1 / 0")
    result = run_cli("plugins", "check", "custom", "--plugin", plugin)
    assert result.exit_code == 1
    assert result.stdout.count("ZeroDivisionError") == 1
    assert "2 passed, 8 failed" in result.stdout
