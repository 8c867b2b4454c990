import os
import subprocess
import sys
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"

import numpy as np
import pytest
from pictures import write_pairs

from restore_jax.cli.main import main

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """Shared between workers and the processes that they start, and out of the user's home."""
    import jax

    own = tmp_path_factory.getbasetemp()
    home = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"
    home.mkdir(exist_ok=True)
    os.environ["XDG_CACHE_HOME"] = str(home)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(home)
    jax.config.update("jax_compilation_cache_dir", str(home))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


@pytest.fixture
def quick_compilation(monkeypatch):
    """For a large graph that runs only a few times. The same sums compile in half the time."""
    import jax

    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("LIMPID_TEST_DATA"):
        pytest.skip("LIMPID_TEST_DATA is not set")
    return Path(os.environ["LIMPID_TEST_DATA"])


@pytest.fixture
def limpid(capfd):
    """Runs the command line in this process, and returns its status and all that it printed."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, "".join(capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def launch():
    """Starts run.py as a process."""

    def start(*arguments, **environment):
        return subprocess.Popen(
            [sys.executable, REPOSITORY / "run.py", *map(str, arguments)],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


@pytest.fixture(scope="session")
def dark_pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"), 8)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def random_vgg(tmp_path_factory):
    """A checkpoint with VGG16's names and shapes."""
    import jax
    from flax import traverse_util
    from safetensors.numpy import save_file

    from restore_jax.training.vgg import Vgg16

    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("vgg") / "vgg.safetensors"
    shapes = jax.eval_shape(Vgg16().init, jax.random.key(0), np.zeros((1, 8, 8, 3)))
    tensors = {
        f"{layer}.{leaf.replace('kernel', 'weight')}": random.normal(0, 0.03, like.shape[::-1])
        for (_, layer, leaf), like in traverse_util.flatten_dict(shapes).items()
    }
    save_file(tensors, path)
    return str(path)
