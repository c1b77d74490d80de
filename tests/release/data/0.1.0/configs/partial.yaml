representation:
  full_body:
    enabled: true
    model:
    face: false
priors:
  anchor_box:
    enabled: true
    model:
    weight: 1.0
    quantile: 0.1
    min_elongation: 0.7
    max_elongation: 1.2
likelihoods:
  boundary:
    enabled: true
    model:
    weight: 1.0
    bins: 8
    adjoining_contrast: 0.1
    other_contrast: 0.5
  interpart:
    enabled: true
    model:
    weight: 1.0
    bins: 8
searcher:
  combinatorial:
    enabled: true
    model:
    parts:
    max_parts: 5
    threshold: 0.0
    stride: 3
    angles: 8
    candidates: 100
    groups: 400
    beam: 100
    rounds: 6
    final_rounds: 25
    final_tries: 8
    smallest: 0.4
    largest: 1.6
postprocessors:
  calibration:
    enabled: true
    model: partial
    hints: true
    score: true
seed: 0
