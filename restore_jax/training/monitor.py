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


class Monitor:
    """Writes on the first host only."""

    def __init__(self, workdir: Path, *, step: int, steps: int) -> None:
        self._history = workdir / "history.jsonl"
        self._writer = None
        if jax.process_index() == 0:
            self._writer = SummaryWriter(str(workdir / "tensorboard"), purge_step=step + 1)
            self._forget_after(step)
        self._bar = tqdm(
            total=steps, initial=step, unit="step", smoothing=0.02, disable=not self._writer or None
        )
        self._since, self._since_step, self._waited = time.perf_counter(), step, 0.0
        self._steps_per_second = 0.0

    def _forget_after(self, step: int) -> None:
        """A killed run logged steps past its last checkpoint, which are about to be done again."""
        if self._history.exists():
            lines = self._history.read_text().splitlines(keepends=True)
            kept = [line for line in lines if line[-1] == "\n" and json.loads(line)["step"] <= step]
            self._history.write_text("".join(kept))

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
        left = (self._bar.total - step) / max(self._steps_per_second, 1e-9) / 60
        with tqdm.external_write_mode():
            log.info("Step %d: %s, %.0f min left", step, news, left)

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
