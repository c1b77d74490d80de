"""Times one config in whichever release of posetk this Python has.

Standard input is JSON: a config's name, and a list of [image paths, person height]. The output is
the median milliseconds from file to result for each item of that list.
"""

import json
import sys

import numpy as np
from timing import measure_latencies

import posetk

if __name__ == "__main__":
    config, cases = json.load(sys.stdin)
    pipeline = posetk.load(config)
    print(json.dumps([np.median(measure_latencies([pipeline], *case)) for case in cases]))
