import numpy as np
import pytest
from PIL import Image, ImageDraw

torch = pytest.importorskip("torch")
pytest.importorskip("timm")

from posetk_heatmap.training import augmentation  # noqa: E402
from posetk_heatmap.training.annotations import BoxAnnotations, ImageAnnotations, JointFlag  # noqa: E402
from posetk_heatmap.training.detection_loss import compute_detection_loss  # noqa: E402
from posetk_heatmap.training.detection_sampler import DetectionSampler  # noqa: E402
from posetk_heatmap.training.device import USES_GPU  # noqa: E402
from posetk_heatmap.training.image_store import ImageStore  # noqa: E402
from posetk_heatmap.training.optimizers import Muon  # noqa: E402
from posetk_heatmap.training.pose_sampler import PoseSampler  # noqa: E402

pytestmark = pytest.mark.skipif(USES_GPU, reason="the fixtures are CPU tensors")

CORNERS = (60, 30, 140, 130)
LEFT_JOINT = (120, 60)
RIGHT_JOINT = (80, 100)


@pytest.fixture
def data(monkeypatch):
    """One black image with a blue box, a red left joint and a green right joint."""
    torch.manual_seed(0)
    monkeypatch.setattr(augmentation, "augment_colors", lambda pixels: pixels)
    image = Image.new("RGB", (200, 160))
    draw = ImageDraw.Draw(image)
    draw.rectangle((60, 30, 139, 129), (0, 0, 255))
    draw.circle(LEFT_JOINT, 7, (255, 0, 255))
    draw.circle(RIGHT_JOINT, 7, (0, 255, 255))
    images = ImageAnnotations(torch.tensor([image.size]), torch.tensor([True]), torch.ones(1))
    store = ImageStore(images.sizes)
    store.write_images(0, [image])
    boxes = BoxAnnotations(
        image_indices=torch.tensor([0]),
        corners=torch.tensor([CORNERS]).float(),
        positions=torch.tensor([[LEFT_JOINT, RIGHT_JOINT]]) + 0.5,
        flags=torch.full((1, 2), JointFlag.VISIBLE),
        is_person=torch.tensor([True]),
        has_person_sides=torch.tensor([True]),
        weights=torch.ones(1),
        label_trust=torch.full((1,), 0.5),
    )
    return store, images, boxes


def test_visible_targets_lie_on_their_joints_and_mirroring_exchanges_sides(data):
    store, _, boxes = data
    pixels, targets, views = PoseSampler(
        store, boxes, boxes.weights, [1, 0], [False, False]
    ).sample_batch(200, 64)
    crops, joints = (targets.visible == 1).nonzero().T
    columns, rows = (
        ((targets.positions[crops, joints].nan_to_num() + 0.5) * 64).long().clamp(0, 63).T
    )
    is_mirrored = torch.linalg.det(views.matrices)[crops] < 0
    is_correct = pixels[crops, joints ^ is_mirrored, rows, columns] > 200
    assert 150 < len(crops) < 380
    assert is_correct.float().mean() > 0.95


def test_detection_targets_enclose_the_person_in_views_and_mosaics(data):
    pixels, targets = DetectionSampler(*data).sample_batch(16, 128)
    cells = torch.arange(128) / 8 + 1 / 16
    left, top, right, bottom = targets.corners[..., None, None].unbind(2)
    in_box = (
        (cells > left) & (cells < right) & (cells[:, None] > top) & (cells[:, None] < bottom)
    ).any(1)
    is_person = pixels[:, 2] > 180
    assert ((in_box & is_person).sum((1, 2)) / (in_box | is_person).sum((1, 2))).min() > 0.8


def test_detection_loss_is_minimized_by_the_true_box(data):
    _, targets = DetectionSampler(*data).sample_batch(2, 64)
    output = torch.tensor([-4.0, 0, 0, 1, 1])[:, None, None].repeat(2, 1, 8, 8).requires_grad_()
    optimizer = torch.optim.Adam([output], 0.05)
    for _ in range(150):
        optimizer.zero_grad()
        compute_detection_loss(output, targets).backward()
        optimizer.step()
    row, column = divmod(int(output[0, 0].argmax()), 8)
    values = output[0, :, row, column].detach().numpy()
    center = values[1:3] + np.array([column, row]) + 0.5
    radii = np.exp(values[3:]) / 2
    np.testing.assert_allclose([*center - radii, *center + radii], targets.corners[0, 0], atol=0.3)


def test_muon_matches_pytorchs():
    torch.manual_seed(0)
    actual = torch.randn(48, 32, requires_grad=True)
    expected = actual.detach().clone().requires_grad_()
    optimizers = [
        Muon([actual]),
        torch.optim.Muon([expected], 0.1, 0.05, adjust_lr_fn="match_rms_adamw"),
    ]
    optimizers[0].param_groups[0]["lr"].fill_(0.1)
    for _ in range(3):
        actual.grad = torch.randn(48, 32)
        expected.grad = actual.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    np.testing.assert_allclose(actual.detach(), expected.detach(), atol=5e-3)
