# The best composition without a neural network. Weights were chosen on validation images.
representation: full_body
likelihoods:
  boosted: {}
  boundary: {weight: 0.3}
  interpart: {weight: 0.5}
priors:
  kinematic: {weight: 0.8}
  separation: {weight: 2.5}
searcher:
  tree: {threshold: 6, cut_off: 1.5, size_bonus: 8, runner_up: 0.45}
postprocessors:
  occlusion_gpr: {occlusion_threshold: 0.64, min_gain: 0.6}
  calibration: {model: classic, images: 100, backgrounds: 100, false_positive_rate: 0.06}
