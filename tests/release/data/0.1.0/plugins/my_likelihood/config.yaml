extends: pictorial
likelihoods:
  "my_likelihood": {weight: 0.5}
