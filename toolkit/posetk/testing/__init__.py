"""A component's contract as named checks, and synthetic people to train and test on."""

from posetk.testing.runner import Check, ContractError, checks_for, measure_throughput
from posetk.testing.synthetic import draw_synthetic_person, write_dataset

__all__ = [
    "Check",
    "ContractError",
    "checks_for",
    "draw_synthetic_person",
    "measure_throughput",
    "write_dataset",
]
