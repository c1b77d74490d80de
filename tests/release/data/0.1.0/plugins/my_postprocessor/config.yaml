extends: pictorial
postprocessors:
  "my_postprocessor": {}
