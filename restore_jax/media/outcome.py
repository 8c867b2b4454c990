"""How restoring a file tells its caller what is happening, and what happened."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

Progress = Callable[[int, int], None]
"""Takes the frames done and the frames in all. It may raise to cancel; nothing is left behind."""


class Outcome(NamedTuple):
    """What was done with one file."""

    state: Literal["written", "copied", "present"]
    """Restored; copied, as it needed nothing; or found already done."""
    notes: Sequence[str] = ()
    """Whatever was converted or left out."""
