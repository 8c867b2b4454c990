"""Showing a run's progress: a bar, TensorBoard events and history.jsonl."""

import json
import logging
import time
from pathlib import Path

import jax
from tensorboardX import SummaryWriter
from tqdm.auto import tqdm

from restore_jax.training.validation import Validation, describe

log = logging.getLogger(__name__)

_HISTORY = "history.jsonl"


def _history(workdir: Path) -> list[dict[str, float]]:
    """The finished lines. A killed run may have left half of one."""
    path = workdir / _HISTORY
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line[-1] == "\n"]


def was_validated(workdir: Path, step: int) -> bool:
    """Whether a step's validation got as far as being recorded."""
    return any(row["step"] == step and "validation/psnr" in row for row in _history(workdir))


class Monitor:
    """Writes on the first host only."""

    def __init__(self, workdir: Path, *, step: int, steps: int) -> None:
        self._history = workdir / _HISTORY
        self._writer = None
        if jax.process_index() == 0:
            # A killed run logged steps past its last checkpoint, which are about to be done again.
            redone = step + 1 if step else 0
            self._writer = SummaryWriter(str(workdir / "tensorboard"), purge_step=redone)
            kept = [json.dumps(row) + "\n" for row in _history(workdir) if row["step"] < redone]
            self._history.write_text("".join(kept))
        self._bar = tqdm(
            total=steps, initial=step, unit="step", smoothing=0.02, disable=not self._writer or None
        )
        self._since, self._since_step, self._waited = time.perf_counter(), step, 0.0
        self._steps_per_second = 0.0

    def stepped(self, steps: int, waited: float) -> None:
        """Counts steps, and the seconds that they waited for input."""
        self._waited += waited
        self._bar.update(steps)

    def losses(self, step: int, terms: dict[str, float]) -> None:
        """Records the losses, and the speed since the last record."""
        elapsed = time.perf_counter() - self._since
        self._steps_per_second = (step - self._since_step) / elapsed
        speed = {"steps_per_second": self._steps_per_second, "input_wait": self._waited / elapsed}
        self._record(step, loss=terms, speed=speed)
        self._bar.set_postfix(loss=f"{terms['total']:.4f}", refresh=False)
        self._since, self._since_step, self._waited = time.perf_counter(), step, 0.0

    def validation(self, step: int, validation: Validation) -> None:
        """Records scores and sample pictures."""
        self._record(step, validation=validation.scores)
        if self._writer:
            self._writer.add_image(
                "input_result_target", validation.picture, step, dataformats="HWC"
            )
            self.announce(step, describe(validation.scores))

    def announce(self, step: int, news: str) -> None:
        """Prints a line with the time left, which a log file gets in place of the bar."""
        if self._steps_per_second:
            news += f", {(self._bar.total - step) / self._steps_per_second / 60:.0f} min left"
        with tqdm.external_write_mode():
            log.info("Step %d: %s", step, news)

    def _record(self, step: int, **groups: dict[str, float]) -> None:
        if not self._writer:
            return
        scalars = {f"{group}/{k}": v for group, values in groups.items() for k, v in values.items()}
        for name, value in scalars.items():
            self._writer.add_scalar(name, value, step)
        with self._history.open("a") as file:
            file.write(json.dumps({"step": step, **scalars}) + "\n")

    def close(self) -> None:
        """Flushes the events."""
        self._bar.close()
        if self._writer:
            self._writer.close()
