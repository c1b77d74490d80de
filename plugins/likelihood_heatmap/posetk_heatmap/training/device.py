"""The device that training runs on, and tensors created there."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

_Function = TypeVar("_Function", bound=Callable[..., object])

USES_GPU: bool = torch.cuda.is_available()
DEVICE = torch.device("cuda" if USES_GPU else "cpu")


def compile_on_gpu(function: _Function) -> _Function:
    """Compile a function or a module for fixed shapes; on a CPU that would not repay its time."""
    return torch.compile(function, dynamic=False) if USES_GPU else function


def sample_uniform(*shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Sample from the uniform distribution on [low, high)."""
    return torch.rand(*shape, device=DEVICE) * (high - low) + low


def sample_normal(*shape: int) -> Tensor:
    """Sample from the standard normal distribution."""
    return torch.randn(*shape, device=DEVICE)


def sample_indices(cumulative_weights: Tensor, count: int) -> Tensor:
    """Sample `count` indices, with replacement, given the cumulative sum of their weights."""
    targets = sample_uniform(count).double() * cumulative_weights[-1]
    return torch.searchsorted(cumulative_weights[:-1], targets, right=True)


def get_cell_centers(cell_count: int) -> Tensor:
    """Return the centers of `cell_count` cells that cover the interval [-0.5, 0.5]."""
    return (torch.arange(cell_count, device=DEVICE) + 0.5) / cell_count - 0.5
