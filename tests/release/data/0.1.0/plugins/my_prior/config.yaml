extends: pictorial
priors:
  "my_prior": {weight: 1.0}
