"""Runs a pipeline over many inputs. Start at `batch.BatchRunner`.

`inputs` lists the files. `resume` opens the `state` of the `destination`, and `planning` decides what
is left. `processing` sends `jobs` to the `executors`. Their records go to the `journal`, from which
`conversion` exports other formats.
"""
