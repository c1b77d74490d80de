extends: partial
likelihoods:
  skin: {weight: 1.0}
postprocessors:
  calibration: {enabled: false}
