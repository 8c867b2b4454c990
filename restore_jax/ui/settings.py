"""What the page's controls are set to, and the command that would do the same."""

import math
import os
import shlex
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from restore_jax.inference.controls import RANGES, Controls
from restore_jax.media.options import Options


class Settings(NamedTuple):
    """All that decides a result."""

    command: str = "auto"
    weights: str | None = None
    format: str | None = None
    options: Options = Options()

    def command_line(self, names: Sequence[str], plugins: Sequence[str] = ()) -> str:
        """To run in the folder of the photos with these names."""
        words = ["limpid", self.command, *(f"./{n}" if n.startswith("-") else n for n in names)]
        given = {"weights": self.weights, "format": self.format}
        words += [f"--{name}={value}" for name, value in given.items() if value]
        words += [f"--plugin={plugin}" for plugin in plugins if self.weights]
        for name, value, default in zip(RANGES, self.options.controls, Controls(), strict=True):
            if value != default and not math.isnan(value):
                words.append(f"--{name}={value!r}".removesuffix(".0"))
        words += ["--strip-metadata"] * self.options.strip_metadata
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
