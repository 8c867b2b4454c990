import pytest
from pictures import dark, error, hazy

import dehaze_jax
import limpid_jax
from restore_jax.export.runtimes import RUNTIMES, Runtime

MODELS = {"limpid": (limpid_jax.enhance, dark), "dehaze": (dehaze_jax.dehaze, hazy)}


@pytest.mark.parametrize("kind", RUNTIMES)
@pytest.mark.parametrize("weights", MODELS)
def test_an_export_matches_jax_in_its_runtime(limpid, tmp_path, weights, kind):
    path, (restore, picture) = tmp_path / "model", MODELS[weights]
    status, printed = limpid(
        "export", "--weights", weights, "--format", kind, "--size=131x75", "-o", path
    )
    assert (status, printed.count("\n")) == (0, 1), printed
    image = picture(75, 131)
    assert error(RUNTIMES[kind].load(path.read_bytes())(image), restore(image)).max() <= 1


def test_an_export_that_differs_is_not_kept(limpid, tmp_path, monkeypatch):
    monkeypatch.setitem(RUNTIMES, "onnx", Runtime(lambda *_: b"", lambda _: lambda image: image))
    status, printed = limpid("export", "--weights=limpid", "--format=onnx", "-o", tmp_path / "m")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "differs from JAX" in printed
