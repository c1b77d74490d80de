"""The three networks. Each takes (batch, 3, height, width) RGB values in [0, 255]."""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from posetk_heatmap.training.device import USES_GPU

_PIXEL_MEAN = 115.0
_PIXEL_STD = 58.0
_DETECTOR_OUTPUT_BIAS = (-4.0, 0.0, 0.0, 2.0, 2.0)


class PoseOutputs(NamedTuple):
    """A pose network's outputs for the person at the center of each of N crops, with J joints."""

    heatmaps: Tensor
    """(N, J, cells, cells) log probabilities."""
    visible: Tensor
    """(N, J) logits that each joint can be seen."""
    in_image: Tensor
    """(N, J) logits that each joint lies inside the image."""
    person: Tensor
    """(N,) logits that the crop shows a person."""


def _normalize_pixels(pixels: Tensor) -> Tensor:
    return (pixels - _PIXEL_MEAN) / _PIXEL_STD


def build_conv(
    inputs: int, outputs: int, kernel: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    """Return a convolution, a batch norm and optionally a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True) if relu else nn.Identity(),
    )


def _build_backbone(name: str, pretrained: bool) -> tuple[nn.Module, list[int]]:
    """Return a timm backbone and its channel counts at strides 8, 16 and 32."""
    backbone = timm.create_model(name, pretrained=pretrained, features_only=True)
    if "mobilenet" in name:
        # The last block only widens the features for a classifier.
        backbone.blocks[-1] = nn.Sequential(nn.Identity())
    with torch.no_grad():
        levels = backbone.eval()(torch.zeros(1, 3, 64, 64))[-3:]
    return backbone.train(), [level.shape[1] for level in levels]


class _UpsampleBlock(nn.Module):
    """Adds coarse features to those of twice the resolution, then applies residual blocks."""

    def __init__(self, coarse: int, fine: int, width: int, depth: int = 2) -> None:
        super().__init__()
        self.coarse = build_conv(coarse, width, relu=False)
        self.fine = build_conv(fine, width, relu=False)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                build_conv(width, width, 5, groups=width), build_conv(width, width, relu=False)
            )
            for _ in range(depth)
        )

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        features = functional.relu(upsampled + self.fine(fine))
        for block in self.blocks:
            features = functional.relu(features + block(features))
        return features


class TransformerBlock(nn.Module):
    """Self-attention relates a limb to the face and the other limbs, which tells left from right."""

    def __init__(self, width: int, head_count: int = 4) -> None:
        super().__init__()
        self.head_count = head_count
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.projection = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """Transform (batch, count, width) tokens."""
        count, width = map(int, tokens.shape[1:])
        qkv = self.qkv(tokens).reshape(-1, count, 3, self.head_count, width // self.head_count)
        attended = functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4).unbind())
        tokens = tokens + self.projection(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)


class PoseHead(nn.Module):
    """Predicts heatmaps at twice the features' resolution, and the three kinds of logit."""

    def __init__(self, feature_width: int, token_width: int, joint_count: int) -> None:
        super().__init__()
        self.joint_count = joint_count
        self.heatmaps = nn.Conv2d(feature_width, 4 * joint_count, 1)
        self.local_visibility = nn.Linear(feature_width, joint_count)
        self.flags = nn.Sequential(
            nn.LayerNorm(token_width), nn.Linear(token_width, 2 * joint_count + 1)
        )

    def forward(self, features: Tensor, summary: Tensor) -> PoseOutputs:
        """Read a (batch, width, side, side) feature map and a (batch, width) summary token."""
        logits = functional.pixel_shuffle(self.heatmaps(features), 2).float().contiguous()
        heatmaps = logits.flatten(2).log_softmax(2).view_as(logits)
        cell_probabilities = 4 * functional.avg_pool2d(heatmaps.detach().exp(), 2).flatten(2)
        cell_visibility = self.local_visibility(features.flatten(2).transpose(1, 2)).transpose(1, 2)
        local_visibility = (cell_probabilities * cell_visibility).sum(2)
        flags = self.flags(summary).float()
        visible, in_image, person = flags.split([self.joint_count, self.joint_count, 1], 1)
        return PoseOutputs(heatmaps, visible + local_visibility, in_image, person[:, 0])


class SmallPoseNetwork(nn.Module):
    """A convolutional backbone, a transformer at stride 32, and heatmaps at stride 4."""

    def __init__(self, backbone: str, joint_count: int, pretrained: bool = False) -> None:
        super().__init__()
        token_width = 192
        self.backbone, self.backbone_channels = _build_backbone(backbone, pretrained)
        fine, middle, coarse = self.backbone_channels
        self.embedding = build_conv(coarse, token_width, relu=False)
        self.position = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, token_width))
        self.transformer = nn.Sequential(
            *(TransformerBlock(token_width) for _ in range(4)), nn.LayerNorm(token_width)
        )
        self.middle: nn.Module = _UpsampleBlock(token_width, middle, 128)
        self.fine: nn.Module = _UpsampleBlock(128, fine, 96)
        self.head = PoseHead(96, token_width, joint_count)

    def forward(self, pixels: Tensor) -> PoseOutputs:
        """Run on square crops whose side is a multiple of 32."""
        fine, middle, coarse = self.backbone(_normalize_pixels(pixels))[-3:]
        side = int(coarse.shape[2])
        axis = (torch.arange(side, device=pixels.device) + 0.5) / side * 4 - 2
        positions = torch.stack(torch.meshgrid(axis, axis, indexing="ij"), -1).flatten(0, 1)
        tokens = self.embedding(coarse).flatten(2).transpose(1, 2) + self.position(positions)
        tokens = self.transformer(tokens)
        context = tokens.reshape(-1, side, side, int(tokens.shape[2])).permute(0, 3, 1, 2)
        return self.head(self.fine(self.middle(context, middle), fine), tokens.mean(1))


class LargePoseNetwork(nn.Module):
    """A vision transformer, with heatmaps at four times the resolution of its patches."""

    INPUT_SIZE = 224

    def __init__(self, backbone: str, joint_count: int, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            backbone,
            pretrained=pretrained,
            img_size=self.INPUT_SIZE,
            dynamic_img_size=True,
            # A CPU does not repeat the data often enough to overfit it.
            drop_path_rate=0.1 if USES_GPU else 0.0,
        )
        self.patch_size: int = self.backbone.patch_embed.patch_size[0]
        width = self.backbone.embed_dim
        self.upsample = nn.Sequential(
            nn.Conv2d(width, 4 * 128, 1), nn.PixelShuffle(2), nn.BatchNorm2d(128), nn.ReLU()
        )
        self.refine = build_conv(128, 128, 3)
        self.head = PoseHead(128, width, joint_count)

    def forward(self, pixels: Tensor) -> PoseOutputs:
        """Run on square crops whose side is a multiple of `patch_size`."""
        tokens = self.backbone.forward_features(_normalize_pixels(pixels))
        patches = tokens[:, self.backbone.num_prefix_tokens :]
        side = int(pixels.shape[2]) // self.patch_size
        grid = patches.reshape(-1, side, side, int(tokens.shape[2]))
        return self.head(self.refine(self.upsample(grid.permute(0, 3, 1, 2))), tokens[:, 0])


class PersonDetector(nn.Module):
    """An anchor-free, single-level detector at stride 8."""

    def __init__(self, backbone: str, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone, (fine, middle, coarse) = _build_backbone(backbone, pretrained)
        self.context = nn.Sequential(
            build_conv(coarse, 128), build_conv(128, 128, 7, groups=128), build_conv(128, 128)
        )
        self.middle = _UpsampleBlock(128, middle, 96)
        self.fine = _UpsampleBlock(96, fine, 64)
        self.output = nn.Conv2d(64, 5, 1)
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.copy_(torch.tensor(_DETECTOR_OUTPUT_BIAS))

    def forward(self, pixels: Tensor) -> Tensor:
        """Return (batch, 5, rows, columns): a score logit, the box center's x and y offsets, and
        the box's log width and log height, in cells."""
        fine, middle, coarse = self.backbone(_normalize_pixels(pixels))[-3:]
        return self.output(self.fine(self.middle(self.context(coarse), middle), fine)).float()
