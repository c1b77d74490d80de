"""Random sequences of run, kill, edit, add, replace and resume, checked against a model."""

import io
import os
import sys
from contextlib import redirect_stderr
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from posetk.runner.batch import BatchRunner
from posetk.runner.request import RunRequest
from tests.helpers import read_jsonl
from tests.runner.stub_project import PLUGIN_PATH, get_level, write_images

NAMES = ("a.bmp", "b.bmp", "c.bmp", "sub/a.bmp", "sub/d.bmp")
KILLED_EXIT_CODE = 9
FILE_EVENTS = ("open", "os.rename", "os.remove", "os.truncate")

names = st.sampled_from(NAMES)
spellings = st.sampled_from(["in", "./in/", "{cwd}/in", "link", "in/../in"])


class RunMachine(RuleBasedStateMachine):
    def __init__(self, project, directory):
        super().__init__()
        directory.mkdir()
        os.chdir(directory)
        Path("link").symlink_to("in")
        self.project = project
        self.new_levels = count(10)
        self.levels = {}
        """The level of each image, which no other image or version has."""
        self.failing_levels = set()
        self.finished_levels = set()
        """The levels that a complete run has recorded, which must never be searched again."""
        self.corrections = {}

    def teardown(self):
        for level in self.failing_levels:
            self.project.set_out_of_memory(level, False)

    @initialize()
    def add_first_images(self):
        self.add_or_replace_image("b.bmp", is_failing=False)
        self.add_or_replace_image("sub/a.bmp", is_failing=False)

    @rule(name=names, is_failing=st.booleans())
    def add_or_replace_image(self, name, is_failing):
        level = self.levels[name] = next(self.new_levels)
        write_images("new.bmp", level=level)
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("new.bmp").replace(Path("in", name))
        if is_failing:
            self.failing_levels.add(level)
            self.project.set_out_of_memory(level, True)

    @rule()
    def end_transient_failures(self):
        self.teardown()
        self.failing_levels.clear()

    @rule(name=names)
    def correct_label(self, name):
        if get_label_path(name).exists():
            self.corrections[name] = f"correction {next(self.new_levels)}"
            get_label_path(name).write_text(self.corrections[name])

    @rule(spelling=spellings, resume=st.booleans(), event_count=st.integers(0, 35))
    def kill_run(self, spelling, resume, event_count):
        """Run in a child that exits without cleanup at a file operation, tearing a line."""
        self._forget_overwritten(resume)
        runner = self._create_runner(spelling, resume)
        if (pid := os.fork()) == 0:
            run_until_event(runner, event_count)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert exit_code in (0, KILLED_EXIT_CODE)
        for path in filter(Path.exists, [Path("labels.jsonl"), Path("labels.jsonl.run.state")]):
            if exit_code == KILLED_EXIT_CODE and path.stat().st_size:
                with path.open("ab") as file:
                    file.write(b'{"schema": 1, "ima')
        self.project.pop_calls()

    @rule(spelling=spellings, resume=st.sampled_from([True, True, True, False]))
    def complete_run(self, spelling, resume):
        self._forget_overwritten(resume)
        runner = self._create_runner(spelling, resume)
        runner.run(print)

        searched_names = [get_relative_name(name) for name in self.project.pop_calls()]
        assert len(searched_names) == len(set(searched_names))
        assert not {self.levels[name] for name in searched_names} & self.finished_levels
        expected_levels = {
            name: None if self.levels[name] in self.failing_levels else self.levels[name]
            for name in NAMES
            if name in self.levels
        }
        records = read_jsonl("labels.jsonl")
        levels = [(get_relative_name(record["image"]), get_level(record)) for record in records]
        assert levels == list(expected_levels.items())
        assert runner.summary.failed_count == list(expected_levels.values()).count(None)
        self.finished_levels |= set(expected_levels.values())

        for name, level in expected_levels.items():
            label_path = get_label_path(name)
            is_corrected = label_path.exists() and label_path.read_text().startswith("correction")
            if not is_corrected:
                assert label_path.exists() == (level is not None)
            elif not resume:
                assert level is None

    @invariant()
    def corrections_are_intact(self):
        for name, text in self.corrections.items():
            assert get_label_path(name).read_text() == text

    def _forget_overwritten(self, resume):
        if not resume:
            self.finished_levels.clear()
            self.corrections.clear()

    def _create_runner(self, spelling, resume):
        request = RunRequest(
            config=self.project.arguments[1],
            plugins=[PLUGIN_PATH],
            inputs=[spelling.format(cwd=Path.cwd())],
            output_path=Path("labels"),
            format_name="openpose",
            resume=resume,
            overwrite=not resume,
            worker_count=1,
        )
        return BatchRunner(request)


def get_label_path(name):
    return Path("labels", name.replace(".bmp", "_keypoints.json"))


def get_relative_name(name):
    return str(Path(name).resolve().relative_to(Path("in").resolve()))


def run_until_event(runner, event_count):
    events = count()
    working_directory = Path.cwd()

    def exit_at_event(event, arguments):
        if event in FILE_EVENTS:
            path = Path(working_directory, str(arguments[0]))
            if path.is_relative_to(working_directory) and next(events) == event_count:
                os._exit(KILLED_EXIT_CODE)

    exit_code = 1
    try:
        sys.addaudithook(exit_at_event)
        runner.run(print)
        exit_code = 0
    finally:
        os._exit(exit_code)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_run_state_matches_model(project, tmp_path):
    directories = (tmp_path / str(index) for index in count())
    with redirect_stderr(io.StringIO()):
        run_state_machine_as_test(
            lambda: RunMachine(project, next(directories)),
            settings=settings(max_examples=20, stateful_step_count=16),
        )
