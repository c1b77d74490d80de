"""Exact maximization over a few candidates for each part."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

import posetk
from posetk.typing import IntArray


def maximize_over_candidates(
    people: Sequence[posetk.Candidates], factors: posetk.TreeFactors
) -> list[posetk.Batch]:
    """Return each person's best configuration that takes every part from one candidate row.

    People with equally many candidates are solved in one pass. A person with none is skipped.
    """
    return [
        pose
        for row_count, group in groupby(people, key=lambda candidates: len(candidates.batch))
        if row_count
        for pose in _maximize_group(list(group), factors)
    ]


def _maximize_group(
    people: list[posetk.Candidates], factors: posetk.TreeFactors
) -> list[posetk.Batch]:
    batch = posetk.Batch.concatenate([candidates.batch for candidates in people])
    parents = batch.skeleton.parents.tolist()
    parts = np.arange(len(parents))
    rows = np.arange(len(batch)).reshape(len(people), -1)

    unary_scores = np.concatenate([candidates.scores for candidates in people])
    unary_scores = unary_scores + factors.compute_unary_scores(parts, batch.angle, batch.elongation)
    # A part without any candidate is absent and scores 0. Arrays are (people, candidates, parts).
    is_present = batch.present[rows]
    absent_scores = np.where(is_present.any(1, keepdims=True), -np.inf, 0)
    beliefs = np.where(is_present, unary_scores[rows], absent_scores)
    pairwise_scores = factors.compute_pairwise_scores(batch, rows[:, :, None], rows[:, None])

    best_given_parent: dict[int, IntArray] = {}
    for part in range(len(parents) - 1, 0, -1):
        scores = pairwise_scores[..., part] + beliefs[:, None, :, part]
        best_given_parent[part] = scores.argmax(2) + rows[:, :1]
        beliefs[:, :, parents[part]] += scores.max(2)

    chosen_rows = [beliefs[:, :, 0].argmax(1) + rows[:, 0]]
    for part in range(1, len(parents)):
        chosen_rows.append(best_given_parent[part].take(chosen_rows[parents[part]]))
    poses = batch[rows[:, 0]]
    poses.set_parts(slice(None), batch, (np.array(chosen_rows).T, parts))
    return [poses] if len(people) == 1 else [poses[index] for index in range(len(people))]
