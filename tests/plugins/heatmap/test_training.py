import json
from pathlib import Path

import numpy as np
import pytest

import posetk
from posetk.components.model_files import read_model, save_model
from posetk.datasets import read_dataset
from posetk.topdown import OnnxSession, unpack_weights
from tests.helpers import get_bundled_model_path

torch = pytest.importorskip("torch")
pytest.importorskip("timm")

RELEASED_MODEL_PATH = next(Path(__file__).parents[2].glob("release/data/*/trained/heatmap.npz"))


@pytest.fixture
def train(run_cli, synthetic_dataset):
    def run_training(settings, *overrides, config="default", labels=synthetic_dataset):
        overrides = [
            f"likelihoods.heatmap.train={{{settings}}}",
            "representation.full_body.face=false",
            *overrides,
        ]
        flags = [item for override in overrides for item in ("--set", override)]
        return run_cli(
            "train", config, labels, "--only", "heatmap", *flags, "--out", "out", "--overwrite"
        )

    return run_training


def read_pose_weights(result):
    assert result.exit_code == 0, result.stderr
    return unpack_weights(read_model(Path("out/heatmap.npz"), "heatmap")[0], "poser")


def test_pose_network_fine_tunes_and_resumes(train, synthetic_dataset):
    settings = "networks: [pose], batch: 8, sizes: [128], learning_rate: 1e-3, steps: "
    key = "head.heatmaps.weight"
    first = read_pose_weights(train(settings + "30"))[key]
    np.testing.assert_array_equal(read_pose_weights(train(settings + "30"))[key], first)
    assert not np.array_equal(read_pose_weights(train(settings + "40"))[key], first)

    corrected = json.loads(synthetic_dataset.read_text())
    corrected["annotations"][0]["keypoints"][0] += 5
    Path("photos").symlink_to(synthetic_dataset.parent / "photos")
    Path("corrected.json").write_text(json.dumps(corrected))
    assert "other labels" in train(settings + "40", labels="corrected.json").stderr

    example = read_dataset(synthetic_dataset).examples[-1]
    annotation = example.people[0]
    box = (*annotation.xy.min(0) - 8, *np.ptp(annotation.xy, axis=0) + 16)
    person = posetk.load("out/config.yaml")(example.path, box=box).people[0]
    errors = np.linalg.norm(person.to_array(annotation.names)[:, :2] - annotation.xy, axis=1)
    assert np.nanmedian(errors) < 8


def test_released_model_fine_tunes(train):
    settings = "networks: [pose], batch: 2, sizes: [64], steps: 1"
    weights = read_pose_weights(train(settings, f"likelihoods.heatmap.model={RELEASED_MODEL_PATH}"))
    np.testing.assert_allclose(weights["head.heatmaps.bias"], -8, atol=0.01)


def test_large_network_fine_tunes(train):
    initial = read_model(get_bundled_model_path("accurate", "heatmap"), "heatmap")[0]
    initial = unpack_weights(initial, "poser")
    tuned = read_pose_weights(train("networks: [pose], batch: 2, steps: 1", config="accurate"))
    key = "refine.0.weight"
    assert not np.array_equal(tuned[key], initial[key])
    np.testing.assert_allclose(tuned[key], initial[key], atol=1e-3)


def test_export_and_import_preserve_a_networks_outputs():
    from posetk_heatmap.training.trainer import load_pose_network

    model = read_model(get_bundled_model_path("default", "heatmap"), "heatmap")[0]
    joints = ["right_wrist", "new_joint", "nose"]
    network = load_pose_network(model, joints).eval()
    size = int(model["size"])
    pixels = np.random.default_rng(0).integers(256, size=(size, size, 3), dtype=np.uint8)
    expected = OnnxSession.from_model(model, "poser", ["CPUExecutionProvider"]).run_image(pixels)
    with torch.no_grad():
        actual = network(torch.from_numpy(pixels).permute(2, 0, 1)[None].float())
    indices = [model["joints"].tolist().index(name) for name in ("right_wrist", "nose")]
    for actual_output, expected_output in zip(actual[:3], expected[:3], strict=True):
        np.testing.assert_allclose(actual_output[0, [0, 2]], expected_output[indices], atol=1e-2)


def test_large_network_is_quantized_and_teaches_the_small_one(train, tmp_path):
    from posetk_heatmap.training.export import export_network
    from posetk_heatmap.training.networks import LargePoseNetwork
    from posetk_heatmap.training.trainer import load_pose_network

    torch.manual_seed(0)
    backbone = "test_vit"
    joints = posetk.load("partial").skeleton.joints
    network = LargePoseNetwork(backbone, len(joints)).eval()
    model = export_network(network, "poser", network.INPUT_SIZE)
    model |= {"backbone": np.array(backbone), "joints": np.array(joints)}
    assert unpack_weights(model, "poser")["backbone.blocks.0.mlp.fc1.weight"].dtype == np.int8

    pixels = np.random.default_rng(0).integers(256, size=(224, 224, 3), dtype=np.uint8)
    batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].float()
    with torch.no_grad():
        expected = network(batch).heatmaps[0]
        imported = load_pose_network(model, joints).eval()(batch).heatmaps[0]
    actual = OnnxSession.from_model(model, "poser", ["CPUExecutionProvider"]).run_image(pixels)[0]
    np.testing.assert_allclose(actual, expected, atol=0.2 * float(expected.std()))
    np.testing.assert_allclose(imported, expected, atol=0.2 * float(expected.std()))

    save_model(tmp_path / "teacher.npz", "heatmap", model)
    settings = "networks: [pose], batch: 2, sizes: [64], steps: 1"
    alone = read_pose_weights(train(settings))["fine.fine.0.weight"]
    Path("out/heatmap.checkpoint").unlink()
    taught = read_pose_weights(train(f"{settings}, teacher: {tmp_path / 'teacher.npz'}"))
    assert not np.array_equal(taught["fine.fine.0.weight"], alone)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU trains at the final size throughout")
def test_new_large_network_trains_on_growing_crops():
    from posetk_heatmap.options import TrainingOptions
    from posetk_heatmap.training.networks import LargePoseNetwork
    from posetk_heatmap.training.trainer import compute_crop_sizes

    network = LargePoseNetwork("test_vit", 14).eval()
    options = TrainingOptions(fine_tune=False, steps=10)
    sizes = compute_crop_sizes(network, options)
    assert sizes == sorted(sizes)
    assert sizes[0] < sizes[-1] == network.INPUT_SIZE
    for size in set(sizes):
        cell_count = 4 * size // network.patch_size
        heatmaps = network(torch.zeros(1, 3, size, size)).heatmaps
        assert heatmaps.shape == (1, 14, cell_count, cell_count)
    assert compute_crop_sizes(network, TrainingOptions(fine_tune=True)) == [network.INPUT_SIZE]
