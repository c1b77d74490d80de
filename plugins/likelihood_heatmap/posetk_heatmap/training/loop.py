"""The resumable optimization loop."""

from collections.abc import Sequence
from pathlib import Path

import torch

import posetk
from posetk.io import write_atomically
from posetk_heatmap.options import TrainingOptions
from posetk_heatmap.training.device import DEVICE
from posetk_heatmap.training.steps import StepRunner

_CHECKPOINT_INTERVAL = 200
_MAX_WARMUP_STEP_COUNT = 300
_MAX_WARMUP_FRACTION = 0.1
_DECAY_FRACTION = 0.8
"""The learning rate falls linearly to zero over this last fraction of the steps."""


def run_training_loop(
    runner: StepRunner,
    sizes: Sequence[int],
    options: TrainingOptions,
    training: posetk.Training,
    checkpoint_path: Path,
    data_digest: str,
) -> None:
    """Take `options.steps` steps on views of `sizes` in turn, resuming from `checkpoint_path`.

    Raises:
        ConfigError: The checkpoint was made from other labels or options.
        DataError: The loss is not finite.
    """
    seed = training.config.seed
    settings = options.model_dump_json(exclude={"steps", "workers", "keep", "networks"})
    provenance = [data_digest, seed, settings]
    first_step = _load_checkpoint(runner, checkpoint_path, provenance)
    warmup_step_count = min(_MAX_WARMUP_STEP_COUNT, _MAX_WARMUP_FRACTION * options.steps)
    description = f"Training {checkpoint_path.stem}"
    for step in training.track_progress(range(first_step, options.steps), description):
        if step == first_step or step % _CHECKPOINT_INTERVAL == 0:
            torch.manual_seed(seed + step)
        decay = (1 - step / options.steps) / _DECAY_FRACTION
        learning_rate = options.learning_rate * min((step + 1) / warmup_step_count, 1, decay)
        loss = runner.run_step(sizes[step % len(sizes)], learning_rate)
        if (step + 1) % _CHECKPOINT_INTERVAL == 0 or step + 1 == options.steps:
            if not loss.isfinite():
                raise posetk.DataError(
                    f"the loss is {float(loss)} at step {step + 1}; lower train.learning_rate"
                )
            state = {
                "made_from": provenance,
                "done": step + 1,
                "network": runner.network.state_dict(),
                "optimizers": [optimizer.state_dict() for optimizer in runner.optimizers],
            }
            with write_atomically(checkpoint_path) as temporary_path:
                torch.save(state, temporary_path)


def _load_checkpoint(runner: StepRunner, path: Path, provenance: list[object]) -> int:
    """Restore the state in `path`, if it exists, and return the number of finished steps."""
    if not path.exists():
        return 0
    state = torch.load(path, DEVICE, weights_only=True)
    if state["made_from"] != provenance:
        raise posetk.ConfigError(
            f"{path} was made from other labels or options; delete it to train from the start"
        )
    runner.network.load_state_dict(state["network"])
    for optimizer, optimizer_state in zip(runner.optimizers, state["optimizers"], strict=True):
        optimizer.load_state_dict(optimizer_state)
    return state["done"]
