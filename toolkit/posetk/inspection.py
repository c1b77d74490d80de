"""The figures of `posetk inspect`. They use only the methods that every likelihood has."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from posetk.components.objective import Objective
from posetk.components.terms import Likelihood
from posetk.errors import ConfigError, format_suggestion
from posetk.pipeline import Pipeline
from posetk.structures.estimate import Estimate
from posetk.structures.figures import BarPanel, Figure, ImagePanel
from posetk.structures.grid import Grid
from posetk.structures.pose import Batch, Skeleton
from posetk.structures.scene import Scene

_MAX_CELL_COUNT = 4000
_MIN_STRIDE = 4
_ANGLE_COUNT = 16
_MAP_COLUMN_COUNT = 5
_FALLBACK_HEIGHT_FRACTION = 0.8
"""If nobody is found, the maps are for a person of this fraction of the image's size."""


def create_figures(
    pipeline: Pipeline, scene: Scene, fixed_part_name: str | None
) -> Iterator[Figure]:
    """Run `pipeline`, and yield the figures of each likelihood, of the terms and of the stages.

    Args:
        pipeline: What to inspect.
        scene: Its input.
        fixed_part_name: The part that the response maps are conditioned on. The default is the
            limb with the most evidence.
    """
    stages = pipeline.run_stages(scene)
    estimate = stages[0][0] if stages[0] else None
    if estimate is None:
        scale = scene.scales(_FALLBACK_HEIGHT_FRACTION, _FALLBACK_HEIGHT_FRACTION)[0]
        pose = Batch.empty(pipeline.skeleton, 1, scale)
    else:
        pose = estimate.pose
    fixed_part = _select_fixed_part(estimate, fixed_part_name)
    level, _ = next(scene.levels(pose.scale))
    stride = max(_MIN_STRIDE, round((level.pixels[..., 0].size / _MAX_CELL_COUNT) ** 0.5))
    grid = Grid.from_angles(level, stride, _ANGLE_COUNT)

    for likelihood in pipeline.objective.likelihoods:
        figures = [_create_map_figure(scene, likelihood, grid)]
        if fixed_part is not None:
            figures.append(_create_response_figure(scene, likelihood, grid, pose, fixed_part))
        for figure in (*figures, *likelihood.illustrate(scene, pose)):
            if figure.panels:
                yield replace(figure, name=f"{likelihood.name}-{figure.name}")
    if estimate is not None and estimate.terms:
        yield _create_term_figure(estimate)
    yield _create_stage_figure(pipeline, scene, stages)


def _select_fixed_part(estimate: Estimate | None, name: str | None) -> int | None:
    if estimate is None:
        if name is not None:
            raise ConfigError(f"--fix {name}: nobody was found, so there is no part to fix")
        return None
    skeleton = estimate.pose.skeleton
    present_parts = np.flatnonzero(estimate.pose.present[0]).tolist()
    if name is None:
        return max(
            present_parts,
            key=lambda part: (skeleton.paired_parts[part], estimate.evidence[part]),
            default=None,
        )
    present_names = [skeleton.parts[part] for part in present_parts]
    if name not in present_names:
        suggestion = format_suggestion(name, present_names)
        raise ConfigError(f"--fix: the pose that was found has no '{name}'. {suggestion}")
    return skeleton.parts.index(name)


def _create_map_figure(scene: Scene, likelihood: Likelihood, grid: Grid) -> Figure:
    """Each part's log ratio at each cell, maximized over its angle."""
    objective = Objective([likelihood], [])
    panels = [
        ImagePanel(name, objective.part_map(scene, part, grid).max(0), grid.level.pixels)
        for part, name in enumerate(likelihood.skeleton.parts)
    ]
    return Figure("maps", panels, _MAP_COLUMN_COUNT)


def _create_response_figure(
    scene: Scene, likelihood: Likelihood, grid: Grid, pose: Batch, fixed_part: int
) -> Figure:
    """What a second part adds at each cell, given a fixed one (Roberts et al., figure 7)."""
    skeleton = pose.skeleton
    objective = Objective([likelihood], [])
    free_part = _select_free_part(skeleton, fixed_part)
    scores = []
    for batch in grid.iter_batches(skeleton, free_part):
        batch.set_parts((slice(None), fixed_part), pose, (0, fixed_part))
        batch.layer[:, fixed_part] = 0
        batch.layer[:, free_part] = 1
        scores.append(objective.score(scene, batch))
    fixed_only = Batch.empty(skeleton, 1, grid.level.scale_factor)
    fixed_only.set_parts((0, fixed_part), pose, (0, fixed_part))
    response = np.concatenate(scores).reshape(grid.shape).max(0) - objective.score(
        scene, fixed_only
    )
    title = f"{skeleton.parts[free_part]}, given {skeleton.parts[fixed_part]}"
    return Figure("response", [ImagePanel(title, response, grid.level.pixels)])


def _select_free_part(skeleton: Skeleton, fixed_part: int) -> int:
    """Return the mirror part if there is one, else the parent, else (for the root) the last part."""
    if skeleton.paired_parts[fixed_part]:
        return int(skeleton.mirror_parts[fixed_part])
    parent = int(skeleton.parents[fixed_part])
    return parent if parent >= 0 else len(skeleton.parts) - 1


def _create_term_figure(estimate: Estimate) -> Figure:
    is_present = estimate.pose.present[0]
    part_names = np.array(estimate.pose.skeleton.parts)[is_present].tolist()
    series = {
        f"{name} ({scores.sum():+.1f})": np.nan_to_num(scores[is_present], neginf=0)
        for name, scores in estimate.terms.items()
    }
    return Figure("terms", [BarPanel("log ratio of the best pose", part_names, series)])


def _create_stage_figure(pipeline: Pipeline, scene: Scene, stages: list[list[Estimate]]) -> Figure:
    titles = [pipeline.searcher.name, *(f"after {step.name}" for step in pipeline.postprocessors)]
    panels = [
        ImagePanel(title, np.asarray(pipeline.build_result(scene, estimates).overlay(scene.photo)))
        for title, estimates in zip(titles, stages, strict=True)
    ]
    return Figure("stages", panels)
