representation:
  full_body:
    enabled: true
    model:
    face: false
priors:
  kinematic:
    enabled: true
    model:
    weight: 1.4
    sides: image
    slack: 2.0
likelihoods:
  hog:
    enabled: true
    model:
    weight: 1.0
    views: 12000
searcher:
  tree:
    enabled: true
    model:
    propose_with:
    max_people: 8
    threshold: 10.0
    runner_up: 0.5
    overlap: 0.3
    absence:
    cut_off:
    size_bonus: 6.0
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
  calibration:
    enabled: true
    model: pictorial
    hints: true
    score: true
  occlusion_gpr:
    enabled: true
    model:
    min_occlusion: 0.0
    min_gain: 0.0
    min_shift: 3.0
    regressors: part
    pose_in_svm: true
    people: 10000
    folds: 2
seed: 0
