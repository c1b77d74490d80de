import pytest

from posetk.components.kinds import KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_new_plugin_passes_its_checks_and_runs(run_cli, cameraman, kind):
    assert run_cli("plugins", "new", "my-term", "--kind", kind).exit_code == 0
    plugin = "--plugin", "my-term/posetk_my_term/__init__.py"
    assert "0 failed\nThroughput: " in run_cli("plugins", "check", "my-term", *plugin).stdout
    assert "my-term" in run_cli("plugins", "list", *plugin).stdout
    cameraman.save("camera.png")
    # The inherited threshold was learned for `pictorial` without the new component.
    arguments = "--person-height", 520, "--min-score", 0
    result = run_cli("run", "my-term/config.yaml", "camera.png", *arguments, *plugin)
    assert result.exit_code == 0
    assert result.records[0]["people"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("existing", "already exists"), ("tree", "already installed"), ("../up", "got '../up'")],
)
def test_invalid_name_is_rejected(run_cli, tmp_path, name, message):
    (tmp_path / "existing").mkdir()
    result = run_cli("plugins", "new", name)
    assert result.exit_code == 2
    assert message in result.stderr
