# Radwan, Dhall, Joshi and Goecke: the `pictorial` baseline, then occlusion detection and
# rectification. It does not extend `pictorial`, whose calibration would then run first.
representation: full_body
likelihoods:
  hog: {}
priors:
  kinematic: {weight: 1.4}
searcher:
  tree: {threshold: 10, size_bonus: 6}
postprocessors:
  occlusion_gpr: {occlusion_threshold: 0.64}
  calibration: {model: rectified, backgrounds: 160, false_positive_rate: 0.12}
