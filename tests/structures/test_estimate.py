import numpy as np

import posetk


def test_nan_beliefs_keep_the_probabilities_of_the_estimate(skeleton, synthetic_person):
    _, joints = synthetic_person
    evidence = np.ones(len(skeleton.parts))
    estimate = posetk.Estimate.from_pose(
        skeleton.batch_of(joints[None]), {"term": evidence}, evidence
    )
    wrist = skeleton.joints.index("left_wrist")
    probabilities = np.full(len(joints), np.nan)
    probabilities[wrist] = 0.1
    beliefs = posetk.JointBeliefs(
        joints * np.nan, probabilities, probabilities, np.zeros(len(joints), bool), 0.9
    )
    revised = estimate.apply_beliefs(beliefs)
    expected = estimate.confidence.copy()
    expected[wrist] = 0.1
    np.testing.assert_allclose(revised.confidence, expected)
    np.testing.assert_allclose(revised.visibility, expected)
    assert set(revised.source) == {"detected"}
