"""Running a model over many files: one bad file stops no other, and what is done already is skipped."""

import argparse
import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from frametk.cli.inputs import Batch, Input
from frametk.cli.output import ResultFolder
from frametk.cli.results import Result
from frametk.errors import UserError
from frametk.formats.ledger import add_to_history, id_of
from frametk.progress import say, track

Given = dict[str, Any]  # what the user knows about one recording, as keyword arguments
Run = Callable[[Path, Given], Any]  # gives a `Result`, or else something for `Task.join`


@dataclass
class Task:
    """A command's part in a batch."""

    suffixes: Sequence[str]  # of each recording's files
    load: Callable[[], tuple[str, Run]]  # the model's fingerprint and a way to run it; called at most once
    settings: Any = None  # all else that decides the results, as JSON
    given: Callable[[str], Given] = lambda _: {}  # by recording ID
    join: Callable[[dict[Path, Any]], list[Result]] | None = None  # where results depend on each other


def _digest(settings: Any) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def _joined(batch: Batch, task: Task, run: Run, ready: Sequence[tuple[Input, Given]]) -> dict[Path, Result]:
    """Of those that succeed. They run in the order of their names, however they were given."""
    assert task.join
    found = {}
    for each, given in track(sorted(ready, key=lambda own: own[0].place), "Recordings", len(ready)):
        with batch.attempt(each.audio):
            found[each.audio] = run(each.audio, given)
    return dict(zip(found, task.join(found), strict=True))


def _company(ready: Sequence[tuple[Input, Given]]) -> str:
    """A result that was joined with others is done only for the same others."""
    return _digest(sorted((each.place, each.state.content, _digest(given)) for each, given in ready))


def _write(batch: Batch, task: Task, args: argparse.Namespace) -> None:
    inputs, ready = batch.inputs(), list[tuple[Input, Given]]()
    output = ResultFolder(args.output, args.overwrite, task.suffixes, args.channel)
    for each in inputs:  # so that whatever is in the way is known now, and not hours later
        with batch.attempt(each.audio):
            given = task.given(id_of(output.target(each).place))
            if task.join:
                _ = each.state  # reads the file, so that an unreadable one is left out of the company
            ready.append((each, given if task.join else {}))  # otherwise read again later, to spare memory
    if not ready:
        return
    fingerprint, run = task.load()
    common = [metadata.version("frametk"), fingerprint, task.settings]
    written, skipped, renamed, advice, joined = 0, 0, [], "", {}
    if task.join:
        common.append(_company(ready))
        if all(output.is_done(each, output.target(each), _digest([*common, given])) for each, given in ready):
            skipped, ready = len(ready), []
        else:
            joined = _joined(batch, task, run, ready)
            ready = [(each, given) for each, given in ready if each.audio in joined]
            common[-1] = _company(ready)
    try:
        for each, _ in ready if task.join else track(ready, "Recordings", len(ready)):
            with batch.attempt(each.audio):
                output.catch_up()
                target = output.target(each)
                given = task.given(id_of(target.place))
                if output.is_done(each, target, settings := _digest([*common, given])):
                    skipped += 1
                else:
                    result = joined[each.audio] if task.join else run(each.audio, given)
                    with output.locked():
                        target = output.target(each)  # another command may have taken a name meanwhile
                        contents = result.contents(id_of(target.place))
                        output.write(each, target, contents, settings, add_to_history(result.turns))
                    written += 1
                if target.names[0] != each.stem + task.suffixes[0]:
                    renamed.append(f"{each.audio} is {args.output / target.names[0]}")
    except KeyboardInterrupt:
        advice = ". The same command carries on with the rest."
        raise
    except OSError as error:
        raise UserError(
            f"{error.strerror}: {args.output}. Make room, and the same command carries on from here."
        ) from error
    finally:
        if renamed:
            say(f"To keep equal names or channels apart, {len(renamed)} have longer names: {renamed[0]}")
        done_before = f"; {skipped} done already" * bool(skipped)
        say(f"Wrote {written} of {len(inputs)} recordings to {args.output}{done_before}{advice}")


def _print(batch: Batch, task: Task, args: argparse.Namespace) -> None:
    inputs, ready = batch.inputs(), list[tuple[Input, Given]]()
    if len(inputs) > 1 and args.format != "rttm":
        raise UserError(
            f"The format {args.format} holds one recording, not {len(inputs)}. Add -o DIR for a file each."
        )
    for each in inputs:
        with batch.attempt(each.audio):
            ready.append((each, task.given(id_of(each.place))))
    if not ready:
        return
    # Bytes, so that the output is UTF-8 in any locale. A terminal would mix the lines with a progress bar.
    printed, has_bar = sys.stdout.buffer, not sys.stdout.isatty()
    with redirect_stdout(sys.stderr):  # whatever a library or a user's network may print
        _, run = task.load()
        if task.join:
            joined, has_bar = _joined(batch, task, run, ready), False
            ready = [(each, given) for each, given in ready if each.audio in joined]
        for each, given in track(ready, "Recordings", len(ready)) if has_bar else ready:
            content = b""
            with batch.attempt(each.audio):
                result = joined[each.audio] if task.join else run(each.audio, given)
                content = result.contents(id_of(each.place))[0]
                if not add_to_history(result.turns):
                    say(f"Found no {args.finds} in {each.audio}")
            printed.write(content)
            printed.flush()


def process_files(args: argparse.Namespace, task: Task) -> int:
    """Writes the results to `-o`, or else prints them. Returns the exit status: 1 if any recording failed."""
    batch = Batch(args.audio)
    (_write if args.output else _print)(batch, task, args)
    return batch.status
