"""The real loop on miniature models."""

import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from pictures import dark, error, hazy, write_pairs
from tensorboardX.proto.event_pb2 import Event

import dehaze_jax
import limpid_jax
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import train
from restore_jax.errors import UserError
from restore_jax.models.weights import LATEST, newest_step, read_weights, restore_item
from restore_jax.training import guards
from restore_jax.training.checkpoints import Checkpoints
from restore_jax.training.optimiser import make_schedule
from restore_jax.training.task import Task

STEPS = 40
TINY = {
    "model.overview": 16,
    "model.network": "shallow",
    "model.fusion": "none",
    "data.crop": 16,
    "optimiser.rate": 0.003,
    "train.steps": STEPS,
    "train.batch_size": 4,
    "train.average": 0.5,
    "train.log_every": 5,
    "train.validate_every": 20,
    "train.save_every": 5,
}


def command(data, workdir, **changes):
    settings = TINY | {"data.root": data} | {k.replace("__", "."): v for k, v in changes.items()}
    options = (f"--config.{name}={value}" for name, value in settings.items())
    return ["--config=configs/limpid_paper.py", f"--workdir={workdir}", *options]


def finish(process):
    printed = process.communicate(timeout=400)[0]
    assert process.returncode == 0, printed
    return printed


def distance(a, b):
    """The largest difference between two runs' whole states."""
    states = (restore_item(newest_step(workdir / LATEST), "state") for workdir in (a, b))
    return max(jax.tree.leaves(jax.tree.map(lambda x, y: error(x, y).max(), *states)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(launch, dark_pairs, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("finished")
    printed = finish(launch(*command(dark_pairs, workdir)))
    return workdir, printed


@pytest.fixture
def copy(finished, tmp_path):
    return Path(shutil.copytree(finished[0], tmp_path / "moved"))


def test_a_run_learns_quietly_and_leaves_its_records(finished):
    workdir, printed = finished
    summary = json.loads((workdir / "summary.json").read_text())
    assert summary["after"]["psnr"] > summary["before"]["psnr"] + 5
    assert read_weights(workdir).record["validation"] == summary["after"]
    assert (workdir / "comparison.png").exists()
    assert len(printed.splitlines()) == 8, printed
    assert "Training on 2 x cpu" in printed
    log, tags = next((workdir / "tensorboard").iterdir()).read_bytes(), set()
    while log:
        length = int.from_bytes(log[:8], "little")
        tags |= {value.tag for value in Event.FromString(log[12 : 12 + length]).summary.value}
        log = log[16 + length :]
    assert {"loss/total", "validation/psnr", "input_result_target"} <= tags


def test_stops_and_kills_change_nothing(launch, finished, dark_pairs, tmp_path):
    def stop_when(pattern, number):
        process = launch(*command(dark_pairs, tmp_path, train__save_every=1))
        while not any(tmp_path.glob(pattern)):
            assert process.poll() is None, process.communicate()[0]
            time.sleep(0.001)
        process.send_signal(number)
        return process.communicate()[0], process.returncode

    for steps, number in (("[2-9]", signal.SIGTERM), ("1?", signal.SIGINT)):
        printed, status = stop_when(f"checkpoints/{steps}", number)
        assert status == 130
        assert f"Saved step {newest_step(tmp_path / LATEST).name};" in printed
    assert stop_when("checkpoints/2?.orbax*", signal.SIGKILL)[1] == -signal.SIGKILL
    assert "Resuming" in finish(launch(*command(dark_pairs, tmp_path)))
    assert distance(tmp_path, finished[0]) == 0
    assert os.listdir(tmp_path / LATEST) == [str(STEPS)]
    assert read_weights(tmp_path).record["step"] == read_weights(finished[0]).record["step"]


SLOW_HOST = """
import time
from restore_jax.training import loop

summarise, train = loop._summarise, loop.train
loop._summarise = lambda *arguments: time.sleep(1) or summarise(*arguments)
loop.train = lambda *given: (train(*given), (given[1] / "summary.json").read_text())
"""


def test_two_hosts_match_one_and_wait_for_each_other(launch, finished, dark_pairs, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_HOST)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = [*command(dark_pairs, tmp_path), f"--plugin={tmp_path / 'slow.py'}", "--cluster"]
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    hosts = [launch(*options, address, 2, n, **cache) for n in (0, 1)]
    try:
        for host in hosts:
            finish(host)
    finally:
        for host in hosts:
            host.kill()
    assert distance(tmp_path, finished[0]) < 2e-3
    assert not contents(tmp_path / "cache")


def test_a_step_is_saved_before_it_is_validated(limpid, copy, dark_pairs, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    longer = command(dark_pairs, copy, train__steps=STEPS + 1)
    with monkeypatch.context() as patch:
        patch.setattr("restore_jax.training.loop.validate", killed)
        assert limpid(*longer)[0] == 130
    assert os.listdir(copy / LATEST) == [str(STEPS + 1)]
    assert [f"Step {STEPS + 1}:" in limpid(*longer)[1] for _ in range(2)] == [True, False]


@pytest.mark.skipif(os.name != "posix", reason="flock is what fails")
def test_without_flock_a_live_run_blocks_and_a_dead_one_does_not(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no flock")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr(guards, "_LEASE_SECONDS", 1.0)
    holder = (
        "import filelock, socket, sys; socket.gethostname = lambda: 'elsewhere'; "
        "lease = filelock.SoftFileLease(sys.argv[1], lease_duration=1.0); "
        "lease.acquire(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, tmp_path / ".lease0"], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(UserError, match="another run"), guards.exclusive(tmp_path):
            pass
        other.kill()
    assert b"elsewhere" in (tmp_path / ".lease0").read_bytes()
    with guards.exclusive(tmp_path):
        assert b"elsewhere" not in (tmp_path / ".lease0").read_bytes()


def test_a_bucket_is_refused_and_makes_no_folder(limpid, dark_pairs, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        limpid(*command(dark_pairs, "gs://bucket/run"))
    assert "gs:// locations are not supported" in capfd.readouterr().err
    with pytest.raises(UserError, match="gs://"):
        train(load_config("limpid"), Path("gs://bucket/run"))
    assert not os.listdir()


def test_eval_scores_the_pairs_that_a_run_held_out(limpid, finished, copy, dark_pairs, tmp_path):
    def score(data, split, *weights):
        options = [f"--weights={location}" for location in weights]
        options += [f"--data={data}", f"--split={split}", "--metrics=psnr", "--overwrite"]
        status, printed = limpid("eval", *options, "-o", tmp_path)
        return printed if status else json.loads((tmp_path / "metrics.json").read_text())

    moved = shutil.copytree(dark_pairs, tmp_path / "data")
    held = score(moved, "validation", copy / "best")
    assert held["psnr"] == pytest.approx(read_weights(copy).record["validation"]["psnr"])
    rows = held["per_image"] + score(moved, "train", copy)["per_image"]
    assert sorted(row["name"] for row in rows) == sorted(os.listdir(moved / "low"))
    assert "were held out" in score(write_pairs(tmp_path / "other", 8, hazy), "validation", copy)
    (copy / "held_out.json").write_text(json.dumps([{"root": str(moved), "validation": {}}]))
    assert "held out different pairs" in score(moved, "validation", finished[0], copy)


def test_a_fine_tune_is_measured_against_its_start_which_stays_until_beaten(
    limpid, finished, dark_pairs, tmp_path
):
    def tune(rate, steps):
        changes = {"init_from": finished[0], "optimiser__rate": rate, "train__steps": steps}
        return limpid(*command(dark_pairs, tmp_path, **changes))

    assert "not finite" in tune(1e30, 5)[1]  # A failed start does not bind the next one's settings.
    first = json.loads((finished[0] / "summary.json").read_text())
    for steps in (1, 2):  # The second resumes.
        assert "No step beat the starting weights" in tune(0.3, steps)[1]
        summary = json.loads((tmp_path / "summary.json").read_text())
        assert summary == first | {"step": 0, "before": first["after"]}
    assert first["input"] == first["before"]
    assert (limpid_jax.load(tmp_path)(dark()) == limpid_jax.load(finished[0])(dark())).all()


def test_accumulating_and_rematerialising_give_the_same_updates(
    limpid, finished, dark_pairs, tmp_path
):
    assert limpid(*command(dark_pairs, tmp_path, train__accumulate=2, train__remat=True))[0] == 0
    assert distance(tmp_path, finished[0]) < 2e-3


def test_a_better_checkpoint_replaces_a_later_one_and_unfinished_ones_go(tmp_path):
    checkpoints = Checkpoints(tmp_path, load_config("limpid"))
    for step, psnr in [(20, 15.0), (10, 16.0), (30, 14.0)]:
        if step == 10:
            (tmp_path / "best/5.orbax-checkpoint-tmp").mkdir()
        state = {"step": step, "params": {"model": {"bias": np.full(2, psnr)}}}
        checkpoints.save_if_best(state, {"psnr": psnr})
    assert [path.name for path in (tmp_path / "best").iterdir()] == ["10"]
    assert read_weights(tmp_path).params["bias"][0] == 16


def test_a_run_compiles_its_step_once(limpid, dark_pairs, tmp_path, monkeypatch):
    traced, losses = [], Task.losses
    monkeypatch.setattr(Task, "losses", lambda *given: traced.append(1) or losses(*given))
    assert limpid(*command(dark_pairs, tmp_path / "run"))[0] == 0
    assert len(traced) == 1


def test_a_moved_run_continues_on_other_devices(launch, copy, dark_pairs, tmp_path):
    data = shutil.copytree(dark_pairs, tmp_path / "data")
    process = launch(*command(data, copy, train__steps=STEPS + 2), JAX_NUM_CPU_DEVICES="1")
    assert f"at step {STEPS} of {STEPS + 2}" in finish(process)
    assert limpid_jax.load(copy / LATEST / str(STEPS + 2))(dark()).mean() > 2 * dark().mean()


def test_other_settings_or_data_are_named_and_touch_nothing(limpid, copy, dark_pairs, tmp_path):
    before = contents(copy)
    assert "data.crop was 16 and is now 32" in limpid(*command(dark_pairs, copy, data__crop=32))[1]
    assert "other images" in limpid(*command(write_pairs(tmp_path / "data", 8, hazy), copy))[1]
    with guards.exclusive(copy):
        assert "another run is using" in limpid(*command(dark_pairs, copy))[1]
    assert contents(copy) == before


def test_a_full_disk_keeps_the_last_checkpoint(limpid, copy, dark_pairs, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    before = contents(copy / LATEST)
    monkeypatch.setattr("orbax.checkpoint.StandardCheckpointHandler.async_save", full)
    status, printed = limpid(*command(dark_pairs, copy, train__steps=STEPS + 1))
    assert status == 1
    assert "the disk is full" in printed
    assert before.items() <= contents(copy / LATEST).items()


def test_a_diverged_run_stops_unsaved(limpid, dark_pairs, tmp_path):
    status, printed = limpid(*command(dark_pairs, tmp_path, optimiser__rate=1e30))
    assert status == 1
    assert "not finite" in printed
    assert newest_step(tmp_path / LATEST) is None


def test_fine_tuning_starts_from_an_exported_file(limpid, finished, dark_pairs, tmp_path):
    file = tmp_path / "tiny.npz"
    limpid("export", "--weights", finished[0], "--format=weights", "-o", file)
    assert str(dark_pairs) not in json.dumps(read_weights(file).record)
    changes = {"init_from": file, "optimiser__rate": 1e-9, "optimiser__final_rate": 1e-9}
    changes |= {"train__steps": 1, "train__dtype": "bfloat16"}
    assert limpid(*command(dark_pairs, tmp_path / "a", **changes))[0] == 0
    assert (
        error(*(limpid_jax.load(w)(dark()) for w in (tmp_path / "a" / LATEST, finished[0]))).max()
        <= 1
    )
    printed = limpid(*command(dark_pairs, tmp_path / "b", init_from="limpid"))[1]
    assert "a model with other settings" in printed


def test_a_checkpoint_of_format_1_still_opens_and_resumes(limpid, tmp_path):
    fixture = Path(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "format1"))
    expected = np.load(fixture / "expected.npy")
    assert error(limpid_jax.load(fixture / "run")(dark(16, 16)), expected).max() <= 1
    status, printed = limpid(*command(fixture / "data", fixture / "run", train__steps=STEPS + 1))
    assert status == 0
    assert f"at step {STEPS} of" in printed


def test_a_run_of_format_1_resumes_by_its_own_settings(limpid, tmp_path):
    fixture = Path(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "format1"))
    run, data = fixture / "run", f"--config.data.root={fixture / 'data'}"
    assert (
        f"resume it with --config={run}" in limpid("--config=limpid", f"--workdir={run}", data)[1]
    )
    status, printed = limpid(f"--config={run}", data, f"--config.train.steps={STEPS + 1}")
    assert status == 0
    assert f"at step {STEPS} of" in printed


@pytest.mark.parametrize(("package", "picture"), [(limpid_jax, dark), (dehaze_jax, hazy)])
def test_the_weights_shipped_in_format_1_give_their_old_results(package, picture):
    fixture = Path(__file__).with_name("format1") / f"shipped_{package.__name__}"
    result = package.load(fixture.with_suffix(".npz"))(picture(32, 48))
    assert error(result, np.load(fixture.with_suffix(".npy"))).max() <= 1


def test_a_run_is_not_resumed_with_another_builder(limpid, finished, dark_pairs):
    status, printed = limpid(*command(dark_pairs, finished[0], data__tfds="o_haze"))
    assert status == 1
    assert "data.tfds was '' and is now 'o_haze'" in printed


def test_weights_with_a_pickle_are_refused(limpid, tmp_path):
    np.savez(tmp_path / "w.npz", record=np.array([print], object))
    with pytest.raises(ValueError, match="not a Limpid weights file"):
        limpid_jax.load(tmp_path / "w.npz")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train__stpes": 3}, "did you mean train.steps?"),
        ({"train__steps": "many"}, "takes int"),
        ({"train__batch_size": 3}, "use --config.train.batch_size=4"),
        ({"model__fusion": "magic"}, "must be one of"),
        ({"optimiser__clip": -1}, "optimiser.clip must be at least 0"),
        ({"loss__spatial": -1}, "loss.spatial must be at least 0"),
        ({"data__mix_shares": "1,2"}, "one for each of data.mix"),
        ({"data__root": "nowhere"}, "nowhere does not exist"),
        ({"data__root": ""}, "data.root is empty"),
    ],
)
def test_a_mistake_gets_one_line_and_no_demo(limpid, dark_pairs, tmp_path, changes, message):
    status, printed = limpid(*command(dark_pairs, tmp_path, **changes))
    assert (status, printed.count("\n")) == (1, 1)
    assert message in printed


def test_the_published_schedules():
    stepped = make_schedule(load_config("limpid_paper").optimiser, 2499)
    assert [stepped(epoch) for epoch in (0, 498, 500)] == pytest.approx([1e-3, 1e-3, 5e-4])
    cosine = make_schedule(load_config("dehaze_paper").optimiser, 100)
    assert [cosine(step) for step in (0, 50, 100)] == pytest.approx([1e-4, 5.05e-5, 1e-6], 1e-4)
    warmed = make_schedule(
        load_config("limpid_paper", {"optimiser.warmup_steps": 10}).optimiser, 500
    )
    assert [warmed(step) for step in (0, 5, 99, 100)] == pytest.approx([0, 5e-4, 1e-3, 5e-4])
