# The best composition for its time: a person detector and a small pose network.
representation:
  full_body: {face: true}
likelihoods:
  heatmap: {}
priors:
  kinematic: {sides: person, weight: 0.3}
searcher:
  tree: {max_people: 1000, threshold: -100}
postprocessors:
  calibration: {model: default, hints: false, score: false}
