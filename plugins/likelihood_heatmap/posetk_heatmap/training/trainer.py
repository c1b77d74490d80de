"""From labeled images to a `heatmap` model: train the networks, export them, and fit the score."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import nn

import posetk
from posetk.components import get_model_path, read_model
from posetk.runtime import get_cpu_count
from posetk.topdown import DETECTOR_GRAPH, read_bundled_detector, unpack_weights
from posetk.typing import Array
from posetk_heatmap.options import HeatmapOptions, TrainingOptions
from posetk_heatmap.pose_model import POSE_GRAPH, create_estimator
from posetk_heatmap.training.dataset import TrainingData, load_training_data
from posetk_heatmap.training.detection_sampler import DetectionSampler
from posetk_heatmap.training.device import DEVICE, USES_GPU
from posetk_heatmap.training.export import export_network, import_weights
from posetk_heatmap.training.loop import run_training_loop
from posetk_heatmap.training.migration import PoseNetworkV01, is_v0_1_network, rename_v0_1_weights
from posetk_heatmap.training.networks import LargePoseNetwork, PersonDetector, SmallPoseNetwork
from posetk_heatmap.training.pose_sampler import CROP_MARGIN, PoseSampler, compute_box_weights
from posetk_heatmap.training.scoring import fit_score_weights
from posetk_heatmap.training.steps import StepRunner, create_detection_loss, create_pose_loss

DETECTOR_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
DETECTOR_TRAINING_SIZE = 256
_FROZEN_STAGE_COUNT = 2
_FROZEN_BLOCK_COUNT = 4
_PROGRESSIVE_SCALES = ((0.0, 9 / 16), (0.65, 12 / 16), (0.93, 1.0))
"""From each fraction of the steps on: the large network's crop size over its final one."""


def train_model(
    component: posetk.Component, options: HeatmapOptions, training: posetk.Training
) -> dict[str, Array]:
    """Return the component's model with the networks in `options.train.networks` replaced."""
    model = read_model(get_model_path(component), component.name)[0]
    teacher = _load_teacher(component, options, training.skeleton.joints)
    data = load_training_data(training, options.train.workers or get_cpu_count())
    training.output_directory.mkdir(parents=True, exist_ok=True)
    torch.backends.cudnn.benchmark = True
    if "pose" in options.train.networks:
        arrays = _train_pose_network(model, teacher, data, options.train, training)
        model = _get_detector_arrays(model) | arrays | {"person_weights": model["person_weights"]}
    if "detector" in options.train.networks:
        model |= _train_detector(model, data, options.train, training)
    estimator = create_estimator(model, training.skeleton, options)
    return model | {"person_weights": fit_score_weights(estimator, training)}


def _get_detector_arrays(model: Mapping[str, Array]) -> dict[str, Array]:
    """Return a model's detector, or nothing if it has none that is apart from its pose network."""
    if f"{DETECTOR_GRAPH}_layout" not in model:
        return {}
    return {key: values for key, values in model.items() if key.startswith(DETECTOR_GRAPH)}


def _build_pose_network(backbone: str, joint_count: int, pretrained: bool) -> nn.Module:
    network_type = LargePoseNetwork if "vit" in backbone.split("_") else SmallPoseNetwork
    return network_type(backbone, joint_count, pretrained)


def load_pose_network(model: Mapping[str, Array], joints: Sequence[str]) -> nn.Module:
    """Return a model's pose network, with its head rearranged to predict `joints`."""
    weights = rename_v0_1_weights(unpack_weights(model, POSE_GRAPH))
    if is_v0_1_network(weights):
        network = PoseNetworkV01(str(model["backbone"]), len(joints))
    else:
        network = _build_pose_network(str(model["backbone"]), len(joints), pretrained=False)
    import_weights(network, weights, model["joints"].tolist(), joints)
    return network


def _load_teacher(
    component: posetk.Component, options: HeatmapOptions, joints: Sequence[str]
) -> LargePoseNetwork | None:
    if options.train.teacher is None:
        return None
    teacher_options = options.model_copy(update={"model": options.train.teacher})
    path = get_model_path(type(component)(teacher_options, component.skeleton))
    model = read_model(path, component.name)[0]
    teacher = load_pose_network(model, joints)
    if not isinstance(teacher, LargePoseNetwork) or set(joints) - set(model["joints"]):
        raise posetk.ConfigError(
            f"train.teacher must be a large network that predicts {', '.join(joints)}, got {path}"
        )
    return teacher.to(DEVICE, memory_format=torch.channels_last).eval()


def _train_pose_network(
    model: Mapping[str, Array],
    teacher: LargePoseNetwork | None,
    data: TrainingData,
    options: TrainingOptions,
    training: posetk.Training,
) -> dict[str, Array]:
    skeleton = training.skeleton
    weights = compute_box_weights(data.boxes, has_teacher=teacher is not None)
    if not weights.any():
        raise posetk.DataError(
            "no training image has a person of 40 pixels or more with 3 of the joints "
            + ", ".join(skeleton.joints)
        )
    backbone = str(model["backbone"]) if options.fine_tune else options.backbone
    torch.manual_seed(training.config.seed)
    if options.fine_tune:
        initial = load_pose_network(model, skeleton.joints)
    else:
        initial = _build_pose_network(backbone, len(skeleton.joints), pretrained=True)
    sizes = compute_crop_sizes(initial, options)
    joint_tables = skeleton.mirror_joints.tolist(), skeleton.landmark_joints.tolist()
    sampler = PoseSampler(data.store, data.boxes, weights, *joint_tables)
    network = _prepare_network(initial, options.fine_tune)
    runner = StepRunner(network, create_pose_loss(network, sampler, options.batch, teacher))
    checkpoint_path = training.output_directory / "heatmap.checkpoint"
    run_training_loop(runner, sizes, options, training, checkpoint_path, data.compute_digest())
    return export_network(_blend_weights(initial, network, options), POSE_GRAPH, sizes[-1]) | {
        "backbone": np.array(backbone),
        "joints": np.array(skeleton.joints),
        "size": np.array(sizes[-1]),
        "margin": np.array(CROP_MARGIN),
    }


def compute_crop_sizes(network: nn.Module, options: TrainingOptions) -> Sequence[int]:
    """Return the crop sides that a pose network's steps take in turn; the model runs at the last.

    A new large network on a CPU starts with smaller crops, which cost a third as much.
    """
    if not isinstance(network, LargePoseNetwork):
        return options.sizes
    if USES_GPU or options.fine_tune:
        return [network.INPUT_SIZE]
    sizes = []
    for step in range(options.steps):
        progress = (step + 1) / options.steps
        scale = max(scale for start, scale in _PROGRESSIVE_SCALES if progress >= start)
        sizes.append(round(scale * network.INPUT_SIZE / network.patch_size) * network.patch_size)
    return sizes


def _train_detector(
    model: Mapping[str, Array],
    data: TrainingData,
    options: TrainingOptions,
    training: posetk.Training,
) -> dict[str, Array]:
    torch.manual_seed(training.config.seed)
    initial = PersonDetector(DETECTOR_BACKBONE, pretrained=not options.fine_tune)
    if options.fine_tune:
        source = _get_detector_arrays(model) or read_bundled_detector()
        import_weights(initial, unpack_weights(source, DETECTOR_GRAPH))
    sampler = DetectionSampler(data.store, data.images, data.boxes)
    network = _prepare_network(initial, options.fine_tune)
    runner = StepRunner(network, create_detection_loss(network, sampler, options.batch))
    checkpoint_path = training.output_directory / "detector.checkpoint"
    size = DETECTOR_TRAINING_SIZE
    run_training_loop(runner, [size], options, training, checkpoint_path, data.compute_digest())
    return export_network(_blend_weights(initial, network, options), DETECTOR_GRAPH, size)


def _prepare_network(initial: nn.Module, fine_tune: bool) -> nn.Module:
    """Return a copy to train on the device.

    Fine-tuning keeps the batch norms' statistics, which a small dataset would distort. On a CPU it
    also freezes the first convolutional stages, whose gradients cost half of a step. A transformer's
    first blocks are always frozen on a CPU.
    """
    network = deepcopy(initial).to(DEVICE, memory_format=torch.channels_last).train()
    if fine_tune:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        backbone = network.backbone
        if not USES_GPU and hasattr(backbone, "conv_stem"):
            for module in (backbone.conv_stem, backbone.bn1, backbone.blocks[:_FROZEN_STAGE_COUNT]):
                module.requires_grad_(False)
    if not USES_GPU and isinstance(network, LargePoseNetwork):
        backbone = network.backbone
        for part in (backbone.patch_embed, backbone.pos_embed, backbone.cls_token):
            part.requires_grad_(False)
        backbone.blocks[:_FROZEN_BLOCK_COUNT].requires_grad_(False)
    return network


def _blend_weights(initial: nn.Module, trained: nn.Module, options: TrainingOptions) -> nn.Module:
    """Move the weights of `initial` toward those of `trained`, as far as `options.keep` allows."""
    trained_state = trained.state_dict()
    for name, values in initial.state_dict().items():
        if values.is_floating_point():
            values.lerp_(trained_state[name].cpu(), 1 - options.keep * options.fine_tune)
    return initial
