"""Lets a model that was trained with posetk 0.1 be fine-tuned further."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional

from posetk.typing import Array
from posetk_heatmap.training.networks import (
    PoseHead,
    SmallPoseNetwork,
    TransformerBlock,
    build_conv,
)

_TOKEN_WIDTH = 160
_RENAMED_MODULES = {
    "tokenise": "embedding",
    "place": "position",
    "attend": "transformer",
    "project": "qkv",
    "combine": "projection",
    "feed": "mlp",
    "poser_middle": "middle",
    "poser_fine": "fine",
    "maps_out": "head.heatmaps",
    "seen_here": "head.local_visibility",
    "summary": "head.flags",
}


class _DenseUpsampleBlock(nn.Module):
    def __init__(self, coarse: int, fine: int, width: int, depth: int) -> None:
        super().__init__()
        self.coarse = build_conv(coarse, width, relu=False)
        self.fine = build_conv(fine, width, relu=False)
        self.mix = nn.Sequential(*(build_conv(width, width, 3) for _ in range(depth)))

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        return self.mix(functional.relu(upsampled + self.fine(fine)))


class PoseNetworkV01(SmallPoseNetwork):
    """The small network with a narrower transformer and dense convolutions in its decoder."""

    def __init__(self, backbone: str, joint_count: int) -> None:
        super().__init__(backbone, joint_count)
        fine, middle, coarse = self.backbone_channels
        self.embedding = build_conv(coarse, _TOKEN_WIDTH, relu=False)
        self.position[-1] = nn.Linear(self.position[-1].in_features, _TOKEN_WIDTH)
        self.transformer = nn.Sequential(*(TransformerBlock(_TOKEN_WIDTH) for _ in range(3)))
        self.middle = _DenseUpsampleBlock(_TOKEN_WIDTH, middle, 96, 2)
        self.fine = _DenseUpsampleBlock(96, fine, 64, 1)
        self.head = PoseHead(64, _TOKEN_WIDTH, joint_count)


def rename_v0_1_weights(weights: Mapping[str, Array]) -> Mapping[str, Array]:
    """Return a pose network's weights under their current names."""
    if "maps_out.weight" not in weights:
        return weights
    renamed = {
        ".".join(_RENAMED_MODULES.get(module, module) for module in name.split(".")): values
        for name, values in weights.items()
    }
    name = "head.local_visibility.weight"
    return renamed | {name: renamed[name][:, :, 0, 0]}


def is_v0_1_network(weights: Mapping[str, Array]) -> bool:
    """Return whether weights with current names are those of a `PoseNetworkV01`."""
    return "fine.mix.0.0.weight" in weights
