"""Optimizers whose steps can be recorded in a CUDA graph: their learning rates are tensors."""

import math
from collections import defaultdict

import torch
from torch import Tensor, nn

from posetk_heatmap.training.device import DEVICE, USES_GPU
from posetk_heatmap.training.networks import LargePoseNetwork

_WEIGHT_DECAY = 0.05
_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEP_COUNT = 5
_ADAMW_UPDATE_RMS = 0.2
_MIN_MATRIX_SIDE = 16
_NON_MATRIX_RATE_SCALE = 2 / 3
_TRANSFORMER_RATE_SCALE = 1 / 15
_LAYER_RATE_DECAY = 0.85


class Muon(torch.optim.Optimizer):
    """Orthogonalized Nesterov momentum, scaled to the size of AdamW's updates.

    Unlike `torch.optim.Muon` it takes convolution kernels, batches matrices of one shape, and
    never reads the learning rate on the host.
    """

    def __init__(self, parameters: list[Tensor]) -> None:
        super().__init__([_create_group(parameters, 1.0, _WEIGHT_DECAY)], {})
        for parameter in parameters:
            self.state[parameter]["momentum"] = torch.zeros_like(parameter)

    def step(self) -> None:
        """Update the parameters from their gradients."""
        (group,) = self.param_groups
        parameters = [parameter.detach() for parameter in group["params"]]
        gradients = [parameter.grad for parameter in group["params"]]
        momenta = [self.state[parameter]["momentum"] for parameter in group["params"]]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        updates = list(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        indices_by_shape = defaultdict(list)
        for index, parameter in enumerate(parameters):
            indices_by_shape[parameter.shape].append(index)
        for shape, indices in indices_by_shape.items():
            matrices = torch.stack([updates[index].reshape(shape[0], -1) for index in indices])
            scale = _ADAMW_UPDATE_RMS * math.sqrt(max(matrices.shape[1:]))
            steps = _orthogonalize(matrices).float() * (scale * group["lr"])
            for index, step in zip(indices, steps.reshape(-1, *shape), strict=True):
                updates[index] = step
        torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(parameters, updates)


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Move the singular values of (N, A, B) matrices toward 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    matrices = nn.functional.normalize(matrices, dim=(1, 2))
    matrices = matrices.bfloat16() if USES_GPU else matrices
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEP_COUNT):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


def build_optimizers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Return the optimizers of a network's trainable parameters.

    Each parameter group's `lr` must be filled with the learning rate times its `rate_scale`.
    A pretrained transformer gets AdamW with layer-wise decay; the others get Muon for matrices.
    """
    parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
    if isinstance(network, LargePoseNetwork):
        by_setting = defaultdict(list)
        for name, parameter in parameters.items():
            decay = _WEIGHT_DECAY * (parameter.ndim in (2, 4))
            by_setting[_get_rate_scale(name, len(network.backbone.blocks)), decay].append(parameter)
        groups = [_create_group(members, *setting) for setting, members in by_setting.items()]
        return [_create_adamw(groups)]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in parameters.items():
        is_matrix = parameter.ndim > 1 and min(parameter.shape[:2]) >= _MIN_MATRIX_SIDE
        (matrices if is_matrix and not name.startswith("head.") else others).append(parameter)
    return [Muon(matrices), _create_adamw([_create_group(others, _NON_MATRIX_RATE_SCALE, 0)])]


def _get_rate_scale(name: str, block_count: int) -> float:
    if not name.startswith("backbone."):
        return 1.0
    if name.startswith("backbone.norm"):
        return _TRANSFORMER_RATE_SCALE
    depth = int(name.split(".")[2]) + 1 if name.startswith("backbone.blocks.") else 0
    return _TRANSFORMER_RATE_SCALE * _LAYER_RATE_DECAY ** (block_count - depth)


def _create_group(parameters: list[Tensor], rate_scale: float, decay: float) -> dict[str, object]:
    rate = torch.zeros((), device=DEVICE)
    return {"params": parameters, "lr": rate, "rate_scale": rate_scale, "weight_decay": decay}


def _create_adamw(groups: list[dict[str, object]]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(groups, fused=True, capturable=USES_GPU)
