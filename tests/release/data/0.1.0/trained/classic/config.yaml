representation:
  upper_body:
    enabled: true
    model:
    face: false
priors:
  kinematic:
    enabled: true
    model: kinematic.npz
    weight: 0.8
    sides: image
    slack: 2.0
  separation:
    enabled: true
    model:
    weight: 2.5
    gap: 8.0
likelihoods:
  boosted:
    enabled: true
    model: boosted.npz
    weight: 1.0
    joint_weight: 0.5
    mirror: true
    stages: 1
    trees: 8
    views: 120
searcher:
  tree:
    enabled: true
    model:
    propose_with:
    max_people: 1
    threshold: -50.0
    runner_up: 0.45
    overlap: 0.3
    absence:
    cut_off: 1.5
    size_bonus: 8.0
    stride: 4
    angles: 24
    elongations:
    - 0.5
    - 0.75
    - 0.95
    - 1.2
    alternatives: 3
    rounds: 4
    smallest: 0.4
    largest: 2.0
postprocessors:
  occlusion_gpr:
    enabled: true
    model: occlusion_gpr.npz
    min_occlusion: 0.0
    min_gain: 0.0
    min_shift: 4.0
    regressors: part
    pose_in_svm: true
    people: 10000
    folds: 2
  calibration:
    enabled: true
    model: calibration.npz
    hints: true
    score: true
seed: 0
