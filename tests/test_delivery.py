"""The product as it reaches users: the notebook, and a wheel outside the checkout."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import nbclient
import nbformat
import pytest
from packaging.requirements import Requirement
from pictures import dark, save

REPOSITORY = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def as_a_user(monkeypatch):
    for name in ("JAX_NUM_CPU_DEVICES", "JAX_NUMPY_RANK_PROMOTION", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def test_training_asks_for_nothing_that_would_replace_colabs_own():
    colab = {"jax": "0.7.2", "flax": "0.11.2", "numpy": "2.1.3", "scipy": "1.16.3"}
    colab |= {"pillow": "11.3.0", "tensorflow": "2.20.0", "filelock": "3.32.3"}
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["train"]
    wanted = [Requirement(line) for line in lines]
    assert not [r for r in wanted if r.name in colab and colab[r.name] not in r.specifier]
    assert "tensorflow-cpu" not in {r.name for r in wanted}


def test_the_notebook_runs(tmp_path):
    notebook = nbformat.read(REPOSITORY / "notebooks/limpid.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    scores = json.loads((tmp_path / "report/metrics.json").read_text())
    assert scores["psnr"] > scores["input"]["psnr"] + 8


def test_a_wheel_works_beside_someone_elses_configs(tmp_path):
    def run(*command, status=0):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr

    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/__init__.py").write_text("raise SystemExit")
    save(tmp_path / "a.jpg", dark())
    uv = sys.executable, "-m", "uv"
    run(*uv, "build", "--wheel", "--out-dir=.", REPOSITORY)
    run(*uv, "venv", f"--python={sys.executable}", "venv")
    wheel, limpid = next(tmp_path.glob("*.whl")), "venv/bin/limpid"
    install = *uv, "pip", "install", "--python=venv"

    run(*install, wheel)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/tensorflow*"))
    assert run(limpid, "enhance", "a.jpg") == "Wrote a_enhanced.jpg (on the CPU)\n"
    assert run(limpid, "dehaze", "a.jpg") == "Wrote a_dehazed.jpg (on the CPU)\n"
    assert "'train' extra" in run(limpid, "--config=limpid", status=1)

    run(*install, f"{wheel}[train]")
    for recipe, gain in [("limpid", 10), ("dehaze", 3)]:
        assert "this is a demo" in run(limpid, f"--config=configs/{recipe}.py")
        summary = json.loads((tmp_path / f"runs/{recipe}-demo/summary.json").read_text())
        assert summary["after"]["psnr"] > summary["before"]["psnr"] + gain
