extends: pictorial
searcher:
  "my_searcher": {}
