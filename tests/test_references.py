"""Against other implementations' outputs, which make_references.py stores in references.npz.

The slow tests download the real checkpoints.
"""

import importlib.util
import json
import pickle
from pathlib import Path

import jax
import numpy as np
import pytest
import reference_cases as cases
import scipy.io
from pictures import error, metric_cases, scene
from safetensors.numpy import save_file

from dehaze_jax.swin import ENCODERS, SwinEncoder
from restore_jax.cli.metrics import load_lpips, load_niqe
from restore_jax.errors import UserError
from restore_jax.evaluation.baselines import equalise
from restore_jax.evaluation.lpips import Lpips
from restore_jax.evaluation.metrics import Judge
from restore_jax.training.pretrained import import_weights
from restore_jax.training.torch_files import read_tensors
from restore_jax.training.vgg import Vgg16

EXPECTED = dict(np.load(Path(__file__).with_name("references.npz")))


def needs(package):
    missing = not importlib.util.find_spec(package)
    return pytest.mark.skipif(missing, reason="pip install --no-deps -r tests/parameters.txt")


def seeded_checkpoint(label, folder):
    shapes = json.loads(EXPECTED["shapes"].item())[label]
    path = folder / f"{label}.safetensors"
    save_file({name: cases.seeded_tensor(name, shape) for name, shape in shapes.items()}, path)
    return path


def assert_stages_match(module, source, image, expected):
    like = jax.eval_shape(module.init, jax.random.key(0), image)["params"]
    stages = jax.jit(module.apply)({"params": import_weights(str(source), like)}, image)
    for stage, theirs in zip(stages, expected, strict=True):
        assert error(cases.sample(np.asarray(stage)), theirs).max() < 1e-4 * np.abs(theirs).max()


@pytest.mark.slow
@pytest.mark.parametrize(("version", "size"), cases.SWIN_CASES)
def test_the_encoder_matches_timm(tmp_path, version, size):
    encoder, source = "swin_tiny", "timm/swin_tiny_patch4_window7_224.ms_in1k"
    if version == "v2":
        encoder, source = "swinv2_tiny", seeded_checkpoint("v2", tmp_path)
    expected = EXPECTED[f"{version}_{size[0]}x{size[1]}"]
    assert_stages_match(SwinEncoder(ENCODERS[encoder]), source, scene(*size)[None] / 255, expected)


@pytest.mark.slow
def test_vgg_features_match_timm():
    assert_stages_match(Vgg16(), "timm/vgg16.tv_in1k", scene(64, 80)[None] / 255, EXPECTED["vgg"])


@pytest.mark.parametrize(("name", "tolerance"), [("fsim", 1e-3), ("gmsd", 1e-4), ("ms_ssim", 1e-4)])
def test_metrics_match_piq(name, tolerance):
    scores = [Judge([name])(result, result, target)[name] for result, target in metric_cases()]
    assert scores == pytest.approx(EXPECTED[name], abs=tolerance)


@pytest.mark.parametrize("net", ["Alex", "VGG"])
def test_lpips_matches_its_package_whole_and_in_tiles(tmp_path, net, monkeypatch):
    path = seeded_checkpoint(f"lpips_{net.lower()}", tmp_path)
    label, metric = load_lpips(str(path), path)
    assert label == f"LPIPS ({net})"
    scores = [metric(*pair) for pair in cases.lpips_cases()]
    assert scores == pytest.approx(EXPECTED[f"lpips_{net.lower()}"], rel=1e-5)
    strip = [image[:403, :35] for image in list(metric_cases())[2]]
    whole = metric(*strip)
    monkeypatch.setitem(Lpips.__init__.__kwdefaults__, "tile", 160)
    assert load_lpips(str(path), path)[1](*strip) == pytest.approx(whole, rel=1e-6)
    assert metric(scene(31, 64), scene(31, 64)) is None


@pytest.mark.slow
@needs("lpips")
def test_lpips_with_its_published_parameters():
    metric = load_lpips("vgg")[1]
    scores = [metric(*pair) for pair in cases.lpips_cases()]
    assert scores == pytest.approx(EXPECTED["lpips_published"], abs=1e-5)


def test_niqe_matches_mmagic(tmp_path):
    mean, covariance = cases.seeded_pristine()
    scipy.io.savemat(tmp_path / "model.mat", {"mu_prisparam": mean, "cov_prisparam": covariance})
    niqe = load_niqe(tmp_path / "model.mat")
    assert [niqe(x, x) for x in cases.niqe_cases()] == pytest.approx(EXPECTED["niqe"], rel=1e-4)
    for undefined in (scene(95, 400), scene(100, 100), np.full((200, 200, 3), 77, np.uint8)):
        assert niqe(undefined, undefined) is None


@needs("mmagic")
def test_niqe_with_its_published_parameters():
    scores = [load_niqe()(x, x) for x in cases.niqe_cases()]
    assert scores == pytest.approx(EXPECTED["niqe_published"], rel=1e-4)


def test_clahe_matches_opencv():
    ours = [cases.sample(equalise(plane)) for plane in cases.clahe_cases()]
    assert error(ours, EXPECTED["clahe"]).max() < 0.501  # OpenCV rounds.


@pytest.mark.parametrize("kind", ["torch_zip", "torch_stream"])
def test_pytorchs_files_are_read_and_damage_is_named(tmp_path, kind):
    path, whole = tmp_path / "a.pth", np.arange(24).reshape(2, 3, 4)
    path.write_bytes(EXPECTED[kind].tobytes())
    expected = {"whole": whole, "view": whole[1].T, "other": -whole[0, 0]}
    np.testing.assert_equal(read_tensors(path), expected)
    path.write_bytes(EXPECTED[kind].tobytes()[:-30])
    with pytest.raises(UserError, match="not a PyTorch file"):
        read_tensors(path)


def test_a_pytorch_file_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (tmp_path / "a.pth").write_bytes(5 * pickle.dumps(Touch()))
    with pytest.raises(UserError, match="not a PyTorch file"):
        read_tensors(tmp_path / "a.pth")
    assert not (tmp_path / "touched").exists()
