"""Training of `hog` and `boosted`. Inference imports none of it."""
