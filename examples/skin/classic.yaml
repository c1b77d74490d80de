extends: classic
likelihoods:
  skin: {weight: 0.5}
