"""How restoring a file tells its caller what is happening, and what happened."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

Progress = Callable[[int, int], None]
"""Takes the frames done and the frames in all. It may raise to cancel; nothing is left behind."""

State = Literal["written", "copied", "present"]
"""Restored; copied, as it needed nothing; or found already done."""


def in_words(actions: Sequence[str]) -> str:
    """Such as "brightened and dehazed"."""
    return " and ".join(actions) or "nothing to restore"


class Outcome(NamedTuple):
    """What was done with one file."""

    state: State
    notes: Sequence[str] = ()
    """Whatever was converted or left out."""
    shots: Mapping[tuple[str, ...], int] = MappingProxyType({})
    """Where there was a choice, how many shots got each set of actions. A photo is one shot."""

    @property
    def actions(self) -> tuple[str, ...]:
        """Those that any shot got."""
        return tuple(sorted({action for actions in self.shots for action in actions}))

    @property
    def said(self) -> str:
        """What the automatic choice did, for the user."""
        if self.state == "present":
            return "already there"
        if self.state == "copied":
            return "copied (nothing to restore)"
        if (total := sum(self.shots.values())) < 2 or not self.actions:
            return in_words(self.actions)
        counts = (f"{n} {in_words(a) if a else 'left alone'}" for a, n in self.shots.items())
        return f"{total} shots: {', '.join(counts)}"
