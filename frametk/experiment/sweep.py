"""A sweep: one experiment for each combination of the values in `key=a,b` overrides."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from frametk.errors import UserError
from frametk.experiment.config import split_override
from frametk.experiment.experiment import Experiment
from frametk.experiment.fingerprint import digest

MOST_EXPERIMENTS = 100
_LONGEST_NAME = 80
# A quote opens only at the start of a value, so that an apostrophe in a path is a letter like any other.
_TOKEN = re.compile(r"""(?:^|(?<=[,\[{:]))\s*(?:'[^']*'|"[^"]*")|.""", re.DOTALL)


def split_values(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    values, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth = max(0, depth + (token in ("[", "{", "(")) - (token in ("]", "}", ")")))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return values


@dataclass(frozen=True)
class Point:
    values: dict[str, str]  # of the swept keys, as they were typed
    experiment: Experiment


def _axes(overrides: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The overrides that all experiments have, and for each swept key an override for each value."""
    fixed, axes = [], []
    for override in {split_override(override)[0]: override for override in overrides}.values():
        key, text = split_override(override)
        values = split_values(text)
        if len(values) == 1:
            fixed.append(override)
            continue
        values = [value.strip() for value in values]
        if key == "name" or key.startswith("runtime."):
            raise UserError(f"{key} changes no result, so it cannot be swept. Give it one value.")
        if not all(values):
            raise UserError(f"{override} has an empty value. Write {key}=A,B without spaces.")
        axes.append([f"{override.partition('=')[0]}={value}" for value in dict.fromkeys(values)])
    if not axes:
        raise UserError("A sweep needs a setting with several values, such as osd.optim.lr=1e-3,3e-3.")
    if (count := math.prod(map(len, axes))) > MOST_EXPERIMENTS:
        raise UserError(
            f"This sweep has {count} experiments, and the most is {MOST_EXPERIMENTS}. Split it up."
        )
    return fixed, axes


def _name(base: str, values: dict[str, str], meaning: Sequence[str]) -> str:
    """The same in every sweep. A name that cannot spell its values in full ends in a hash of their `meaning`."""
    words = [base] * (base != "default") + [
        f"{key.replace('/', '.')}_{value}" for key, value in values.items()
    ]
    spelled = "-".join(words)
    name = re.sub(r"[^\w.+-]+", "_", spelled, flags=re.ASCII)
    return (
        name
        if name == spelled and len(name) <= _LONGEST_NAME
        else f"{name[:_LONGEST_NAME]}-{digest(meaning)[:6]}"
    )


def plan_sweep(recipe: Path, overrides: Sequence[str], typed_in: Path) -> list[Point]:
    """Each experiment starts from what the one named by `name=` remembers, so that it shares that one's stages.

    Every setting is checked here, and nothing is written.
    """
    fixed, axes = _axes(overrides)
    points = []
    for choice in itertools.product(*axes):
        values = dict(map(split_override, choice))
        base = Experiment(recipe, [*fixed, *choice], typed_in)
        anchored = [override for override in base.overrides if split_override(override)[0] in values]
        name = _name(base.name, values, sorted(anchored))
        points.append(Point(values, Experiment(recipe, [*base.overrides, f"name={name}"], typed_in)))

    for name, count in Counter(point.experiment.name.casefold() for point in points).items():
        if count > 1:
            raise UserError(
                f"Two experiments would share the folder exp/{name}. Sweep them under two name=..."
            )
    _require_same_background(points)
    return points


def _require_same_background(points: Sequence[Point]) -> None:
    """An experiment of an earlier sweep remembers overrides that a new one lacks, and would not be comparable."""
    ignored = {"name", *points[0].values}
    backgrounds = [
        {key: value for key, value in map(split_override, point.experiment.overrides) if key not in ignored}
        for point in points
    ]
    for point, background in zip(points[1:], backgrounds[1:], strict=True):
        if keys := sorted({key for key, _ in background.items() ^ backgrounds[0].items()}):
            raise UserError(
                f"The experiments '{points[0].experiment.name}' and '{point.experiment.name}' remember different "
                f"values of {', '.join(keys)}, which this sweep does not vary. Give those here, or a new name=..."
            )
