# `partial`, grown to the torso, the upper limbs and any other part that the found ones predict.
extends: partial
searcher:
  combinatorial: {grow: true}
postprocessors:
  calibration: {model: grown}
