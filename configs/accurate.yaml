# The most accurate composition: the large pose network, and the detector at higher resolution.
extends: default
likelihoods:
  heatmap: {model: accurate, min_detector_passes: 2}
postprocessors:
  calibration: {model: accurate}
