"""Re-ranking: the terms that the exact search could not use choose among its alternatives."""

import numpy as np

import posetk


def rerank_variations(
    scene: posetk.Scene, objective: posetk.Objective, variations: posetk.Batch
) -> posetk.Batch:
    """Return row 0 of `variations` with the changes from other rows that raise its score.

    Each other row changes one subtree. The best change of each limb is applied cumulatively, best
    first, and the best of those combinations is returned.
    """
    if len(variations) == 1:
        return variations
    skeleton = variations.skeleton
    original = variations[0]
    scores = objective.score(scene, variations)
    is_changed = (variations.centre != original.centre).any(2)
    is_changed |= variations.present != original.present
    combinations = [original]
    is_replaced = np.zeros(len(skeleton.parts), bool)
    for row in np.argsort(-scores, kind="stable"):
        if scores[row] > scores[0] and not (is_changed[row] & is_replaced).any():
            subtree = skeleton.get_subtree(is_changed[row].argmax())
            combinations.append(combinations[-1].copy())
            combinations[-1].set_parts((0, subtree), variations, (row, subtree))
            is_replaced[subtree] = True
    if len(combinations) == 1:
        return original
    batch = posetk.Batch.concatenate(combinations)
    return batch[objective.score(scene, batch).argmax()]


def initialize_depth_order(batch: posetk.Batch) -> None:
    """Set `batch.layer` so that parts further from the root are nearer to the camera."""
    depths = np.zeros(len(batch.skeleton.parts), int)
    for part, parent in enumerate(batch.skeleton.parents[1:], start=1):
        depths[part] = depths[parent] + 1
    batch.layer[:] = depths.max() - depths
