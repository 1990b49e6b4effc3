"""What stage 1 finds, collected so that the user can mend everything before the next run."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from frametk.errors import UserError

_PROBLEMS_SHOWN = 50
_NAMES_SHOWN = 10


def some_of(names: Iterable[object]) -> str:
    ordered = sorted(set(map(str, names)))
    more = len(ordered) - _NAMES_SHOWN
    return ", ".join(ordered[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _exclusion(names: Iterable[str]) -> str:
    """The override, ready to paste into a shell."""
    items = (
        name if re.fullmatch(r"\w[\w.-]*", name) else json.dumps(name, ensure_ascii=False) for name in names
    )
    return shlex.quote(f"corpus.exclude=[{','.join(items)}]")


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # these stop the stage
    notes: list[str] = field(default_factory=list)  # these go in its summary
    caveats: list[str] = field(default_factory=list)  # these go in the results too
    culprits: list[str] = field(default_factory=list)  # what corpus.exclude could leave out
    unusable: set[Path] = field(default_factory=set)  # audio whose problem is listed already

    def problem(self, message: str, *culprits: str) -> None:
        self.problems.append(message)
        self.culprits += culprits

    def caveat(self, message: str) -> None:
        """What a reader of the scores must know."""
        self.notes.append(message)
        self.caveats.append(f"{message}.")

    @contextmanager
    def collecting(self, *culprits: str) -> Iterator[None]:
        """Turns an error into one more problem, and goes on after the block."""
        try:
            yield
        except UserError as error:
            self.problem(str(error), *culprits)

    def stop_if_any(self, excluded: Iterable[str], full_list: Path) -> None:
        """`full_list` is written when there are too many problems to show."""
        if not self.problems:
            return
        problems = list(dict.fromkeys(self.problems))
        lines = [f"  {problem}" for problem in problems]
        names = list(dict.fromkeys([*excluded, *self.culprits]))
        if self.culprits:
            lines.append(
                f"Mend these, or go on without the recordings concerned by adding {_exclusion(names)}"
            )
        if len(problems) > _PROBLEMS_SHOWN or len(names) > 2 * _PROBLEMS_SHOWN:
            full_list.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="backslashreplace")
            lines = [*lines[: min(len(problems), _PROBLEMS_SHOWN)], f"The whole list is in {full_list}"]
        raise UserError(f"The data has {len(problems)} problem(s):\n" + "\n".join(lines))
