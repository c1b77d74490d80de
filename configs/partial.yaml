# Roberts, McKenna and Ricketts: the head and outer limbs, up to five parts.
# The search's sizes, `min_precision` and `false_positive_rate` were chosen on validation images.
representation: full_body
likelihoods:
  boundary: {bins: 8, model: partial, mining_images: 400}
  interpart: {weight: 1.0, model: partial, mining_images: 200}
priors:
  anchor_box:
    model: partial
    quantile: 0.002
    margin: 5
    min_elongation: 0.5
    max_elongation: 1.4
    max_tilt: 180
  pose_odds: {mining_images: 400, min_precision: 0.4}
searcher:
  combinatorial:
    max_parts: 5
    stride: 4
    angles: 16
    candidates: 60
    groups: 200
    beam: 50
    size_bonus: 1.39
postprocessors:
  # The model `partial` is for this config without `pose_odds`, as version 0.1.0 stored it.
  calibration: {model: partial_odds, images: 300, backgrounds: 110, false_positive_rate: 0.03}
