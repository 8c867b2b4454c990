"""limpid eval."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import jax

from restore_jax.atomic import check_free
from restore_jax.cli.contenders import folder_name, label_methods, load_contender, saving
from restore_jax.cli.metrics import make_judge
from restore_jax.cli.models import register_plugins
from restore_jax.cli.subjects import choose_subjects
from restore_jax.devices import describe_devices
from restore_jax.errors import UserError, listing, printable
from restore_jax.evaluation import outputs
from restore_jax.evaluation.report import Report
from restore_jax.evaluation.scoring import score_methods
from restore_jax.evaluation.tables import as_text

_FIGURE_ROWS = 4


def _shown(names: Sequence[str], asked: Sequence[str]) -> set[str]:
    """The figure's images. Unless asked for they are evenly spaced, so that no score picks them."""
    if unknown := [name for name in asked if name not in names]:
        raise UserError(f"--show: no image is named {listing(unknown)}; one is {names[0]}")
    middles = ((2 * row + 1) * len(names) // (2 * _FIGURE_ROWS) for row in range(_FIGURE_ROWS))
    return {*asked} or {names[index] for index in middles}


def _result_folders(
    arguments: argparse.Namespace, chosen: dict[str, tuple[str, str]]
) -> dict[str, Path]:
    """Where --save-results writes each computed method, which is never among what is read."""
    read = [Path(value).expanduser() for option, value in chosen.values() if option == "results"]
    read += filter(None, [arguments.data, arguments.targets])
    folders: dict[str, Path] = {}
    for label, (option, _) in chosen.items():
        if option == "results" or not arguments.save_results:
            continue
        folder = arguments.output / outputs.RESULTS / folder_name(label)
        taken = any(other.name.casefold() == folder.name.casefold() for other in folders.values())
        if taken or any(path.resolve().is_relative_to(folder.resolve()) for path in read):
            raise UserError(f"{folder} is in use; give {label} another --name")
        folders[label] = folder
    return folders


def run(arguments: argparse.Namespace) -> None:
    chosen, output = label_methods(arguments.methods), arguments.output
    if output:
        check_free(*(output / name for name in outputs.FILES), overwrite=arguments.overwrite)
    elif arguments.save_results or arguments.show:
        raise UserError("--save-results and --show need an --output folder")
    register_plugins(arguments.plugin)
    weights = [value for option, value in chosen.values() if option == "weights"]
    pairs, split, referenced = choose_subjects(arguments, weights)
    if arguments.match_brightness and not referenced:
        raise UserError(f"--match-brightness needs references, and {arguments.data} has none")
    names = [pair.name for pair in pairs]
    shown = _shown(names, arguments.show) if output else ()
    contenders = {
        label: load_contender(*choice, names, ensemble=arguments.ensemble)
        for label, choice in chosen.items()
    }
    methods = {label: contender.method for label, contender in contenders.items()}
    for label, folder in _result_folders(arguments, chosen).items():
        methods[label] = saving(methods[label], folder, names, overwrite=arguments.overwrite)
    judge = make_judge(arguments, referenced=referenced)
    if output:
        output.mkdir(parents=True, exist_ok=True)  # If it cannot be made, say so before the wait.

    scored = score_methods(
        [*methods.values()],
        pairs,
        judge,
        matched=arguments.match_brightness,
        referenced=referenced,
        previews=bool(output),
        shown=shown,
        workers=1 if any(contender.fills_memory for contender in contenders.values()) else 2,
    )
    report = Report(
        scored=scored,
        metrics=judge.metrics,
        methods={label: contender.about for label, contender in contenders.items()},
        data={"path": str(arguments.data), "split": split, "references": referenced},
        matched=arguments.match_brightness,
    )
    try:
        if output:
            report.write(output)
    finally:  # Neither a full disk nor a closed pipe loses both.
        for both in report.tables.values():
            for table in both[: len(chosen)]:  # One method's lead over the input is plain to see.
                print(printable(table.caption), as_text(table), "", sep="\n")
    page = f" Report: {printable(str(output / outputs.PAGE))}" if output else ""
    print(f"Scored on {describe_devices(jax.local_devices()[:1])}.{page}")
