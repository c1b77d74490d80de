# The pictorial-structures baseline that Radwan, Dhall, Joshi and Goecke start from.
representation: full_body
likelihoods:
  hog: {}
priors:
  kinematic: {weight: 1.4}
searcher:
  tree: {threshold: 10, size_bonus: 6}
postprocessors:
  calibration: {model: pictorial, backgrounds: 160, false_positive_rate: 0.12}
