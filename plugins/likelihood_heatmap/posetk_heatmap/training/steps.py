"""One optimization step, from sampling to the update. A GPU replays it as a single CUDA graph."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor, nn

from posetk_heatmap.training.detection_loss import compute_detection_loss
from posetk_heatmap.training.detection_sampler import DetectionSampler
from posetk_heatmap.training.device import DEVICE, USES_GPU, compile_on_gpu
from posetk_heatmap.training.networks import LargePoseNetwork
from posetk_heatmap.training.optimizers import build_optimizers
from posetk_heatmap.training.pose_loss import compute_pose_loss
from posetk_heatmap.training.pose_sampler import PoseSampler

LossFunction = Callable[[int], Tensor]
"""Samples a batch of views with the given side in pixels, and returns its loss."""

_MAX_GRADIENT_NORM = 3.0
_STEPS_BEFORE_CAPTURE = 3
"""Compilation and the optimizers' lazy initialization must finish before a graph is captured."""


def _use_mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=USES_GPU, cache_enabled=False)


def create_detection_loss(
    network: nn.Module, sampler: DetectionSampler, count: int
) -> LossFunction:
    """Return the detector's loss on batches of `count` views."""
    forward = compile_on_gpu(network)

    def compute_loss(size: int) -> Tensor:
        pixels, targets = sampler.sample_batch(count, size)
        with _use_mixed_precision():
            output = forward(pixels)
        return compute_detection_loss(output, targets)

    return compute_loss


def create_pose_loss(
    network: nn.Module, sampler: PoseSampler, count: int, teacher: LargePoseNetwork | None
) -> LossFunction:
    """Return a pose network's loss on batches of `count` crops, distilling `teacher` if given."""
    forward = compile_on_gpu(network)
    teacher_forward = teacher and compile_on_gpu(teacher)

    def compute_loss(size: int) -> Tensor:
        pixels, targets, views = sampler.sample_batch(count, size)
        teacher_outputs = None
        if teacher_forward is not None:
            teacher_pixels = sampler.store.render_views(views, LargePoseNetwork.INPUT_SIZE)
            with torch.no_grad(), _use_mixed_precision():
                teacher_outputs = teacher_forward(teacher_pixels)
        with _use_mixed_precision():
            outputs = forward(pixels)
        return compute_pose_loss(outputs, targets, sampler.mirror_joints, teacher_outputs)

    return compute_loss


class StepRunner:
    """Minimizes `compute_loss` over the trainable parameters of `network`."""

    def __init__(self, network: nn.Module, compute_loss: LossFunction) -> None:
        self.network = network
        self.optimizers = build_optimizers(network)
        self._compute_loss = compute_loss
        self._step_counts: Counter[int] = Counter()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._stream = torch.cuda.Stream() if USES_GPU else None

    def run_step(self, size: int, learning_rate: float) -> Tensor:
        """Take one step on views of `size` pixels, and return the loss without waiting for it."""
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"].fill_(learning_rate * group["rate_scale"])
        if self._stream is None:
            return self._update_parameters(size)
        self._step_counts[size] += 1
        if self._step_counts[size] <= _STEPS_BEFORE_CAPTURE:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                loss = self._update_parameters(size)
            torch.cuda.synchronize()
            return loss
        if size not in self._graphs:
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=self._stream):
                self._graphs[size] = graph, self._update_parameters(size)
        graph, loss = self._graphs[size]
        graph.replay()
        return loss

    def _update_parameters(self, size: int) -> Tensor:
        self.network.zero_grad()
        loss = self._compute_loss(size)
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        for optimizer in self.optimizers:
            optimizer.step()
        return loss.detach()
