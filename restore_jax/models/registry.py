"""Models and losses by name.

Weights and recipes hold only a name. Nothing is imported because a file names it.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from restore_jax.errors import UserError
from restore_jax.models.interface import TwoStreamModel

Entry = TypeVar("Entry", bound=Callable[..., Any])


class Registry:
    """One kind of thing, by name."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._entries: dict[str, Callable[..., Any]] = {}

    def register(self, name: str) -> Callable[[Entry], Entry]:
        """A decorator. Running a definition again, as a notebook does, replaces it."""

        def add(entry: Entry) -> Entry:
            if self._entries.get(name, entry).__qualname__ != entry.__qualname__:
                raise UserError(f"there is already a {self._kind} named {name!r}")
            self._entries[name] = entry
            return entry

        return add

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._entries:
            raise UserError(
                f"no {self._kind} is named {name!r}; give the file that registers it with "
                "--plugin=FILE, or in Python import it first"
            )
        return self._entries[name]


MODELS, LOSSES = Registry("model"), Registry("loss")
register_model, register_loss = MODELS.register, LOSSES.register


def model_name(config: Mapping[str, Any]) -> str:
    """`model.name`. Without one, a recipe means its task's published model."""
    return str(config["model"].get("name", config["task"]))


def with_tuples(settings: Any) -> Any:
    """Settings as a recipe holds them, from a record's JSON, which has no tuples."""
    if hasattr(settings, "items"):
        return {name: with_tuples(value) for name, value in settings.items()}
    return tuple(settings) if isinstance(settings, list) else settings


def build_model(config: Mapping[str, Any], **options: Any) -> TwoStreamModel:
    """The model that a config describes."""
    name = model_name(config)
    settings = {key: value for key, value in with_tuples(config["model"]).items() if key != "name"}
    try:
        model: TwoStreamModel = MODELS[name](**settings, **options)
    except TypeError as error:
        raise UserError(f"the model {name!r} does not take these settings: {error}") from error
    return model
