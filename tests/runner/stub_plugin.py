"""A fast searcher whose result identifies its image: the score is the red level / 255."""

import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import posetk

CRASH_LEVEL = 1
TRUNCATED_LEVEL = 3


class StubSearcher(posetk.Searcher):
    """Logs each image's name to CONTROL/calls, and fails or blocks for the levels named in CONTROL."""

    name = "stub"
    knows_sides = True

    def search(self, scene, objective):
        level = int(scene.pixels[0, 0, 0])
        control_directory = Path(os.environ.get("STUB_CONTROL_DIRECTORY", "missing"))
        if control_directory.exists():
            with (control_directory / "calls").open("ab") as log:
                log.write(os.fsencode(f"{scene.name}\n"))
        while (control_directory / f"blocked-{level}").exists():
            time.sleep(0.01)
        if level == CRASH_LEVEL:
            os._exit(1)
        if (control_directory / f"out-of-memory-{level}").exists():
            raise MemoryError
        scene.truncated = level == TRUNCATED_LEVEL
        left, top, width, height = scene.box or (0, 0, scene.width, scene.height)
        pose = posetk.Batch.empty(self.skeleton, 1, 0.1)
        pose.present[0, 0] = True
        pose.centre[:] = (left + width / 2, top + height / 2)
        estimate = posetk.Estimate.from_pose(pose, {}, np.ones(len(self.skeleton.parts)))
        return [replace(estimate, score=level / 255)]


@posetk.hookimpl
def register_searchers():
    return [StubSearcher]
