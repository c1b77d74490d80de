representation:
  full_body:
    enabled: true
    model:
    face: true
priors:
  kinematic:
    enabled: true
    model:
    weight: 0.3
    sides: person
    slack: 2.0
likelihoods:
  heatmap:
    enabled: true
    model:
    weight: 1.0
    max_people: 12
    min_score: 0.6
    min_found: 0.3
    reframe: 0.2
    peaks: 3
    train:
      fine_tune: true
      backbone: mobilenetv3_large_100.ra_in1k
      steps: 2000
      batch: 32
      learning_rate: 0.0003
      sizes:
      - 192
      keep: 0.0
      workers: 0
searcher:
  tree:
    enabled: true
    model:
    propose_with:
    max_people: 12
    threshold: -100.0
    runner_up: 0.5
    overlap: 0.3
    absence:
    cut_off:
    size_bonus: 0.0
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
    model: default
    hints: false
    score: false
seed: 0
