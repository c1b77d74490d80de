"""A searcher that is fast to load: it reports one person in each box, and nobody without one."""

import numpy as np

import posetk


class BoxSearcher(posetk.Searcher):
    name = "box"

    def search(self, scene, objective):
        if scene.box is None:
            return []
        pose = posetk.Batch.empty(self.skeleton, 1, 0.1)
        pose.present[0, 0] = True
        pose.centre[:] = np.add(scene.box[:2], np.divide(scene.box[2:], 2))
        return [objective.estimate(scene, pose)]


@posetk.hookimpl
def register_searchers():
    return [BoxSearcher]
