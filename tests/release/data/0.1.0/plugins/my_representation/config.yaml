extends: pictorial
representation:
  "my_representation": {}
searcher:
  tree: {threshold: 0}  # fewer parts gather less evidence
