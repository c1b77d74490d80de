representation:
  full_body:
    enabled: true
    model:
    face: false
priors:
  kinematic:
    enabled: true
    model:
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
    model:
    weight: 1.0
    joint_weight: 0.5
    mirror: true
    stages: 2
    trees: 400
    views: 7000
  boundary:
    enabled: true
    model:
    weight: 0.3
    bins: 8
    adjoining_contrast: 0.1
    other_contrast: 0.5
  interpart:
    enabled: true
    model:
    weight: 0.5
    bins: 8
searcher:
  tree:
    enabled: true
    model:
    propose_with:
    max_people: 8
    threshold: 6.0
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
    model:
    min_occlusion: 0.0
    min_gain: 0.0
    min_shift: 4.0
    regressors: part
    pose_in_svm: true
    people: 10000
    folds: 2
  calibration:
    enabled: true
    model: classic
    hints: true
    score: true
seed: 0
