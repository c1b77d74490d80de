import pytest

from tests.runner.stub_project import StubProject


@pytest.fixture
def project(tmp_path_factory, tmp_path, monkeypatch):
    project = StubProject(tmp_path_factory.mktemp("stub") / "control")
    monkeypatch.setenv("STUB_CONTROL_DIRECTORY", str(project.control_directory))
    monkeypatch.chdir(tmp_path)
    return project


@pytest.fixture
def run_stub(project, run_cli):
    """Runs `posetk run` with the stub searcher, in this process."""
    return lambda *arguments: run_cli(*project.arguments, "--jobs", 1, *arguments)
