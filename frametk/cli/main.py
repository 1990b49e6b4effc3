"""The `frametk` command. Subcommands import what they need when they run, so that it starts at once."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from frametk.cli.failures import INTERRUPTED, explain, take_over_the_process
from frametk.progress import say

if TYPE_CHECKING:
    import argparse

_RESUMING = ("begin", "stage", "sweep")  # the commands of run.sh
_DESCRIPTION = "Label audio frame by frame. To see who spoke when, try: frametk diarize meeting.mp4"


def _parse(parser: "argparse.ArgumentParser", arguments: Sequence[str] | None) -> "argparse.Namespace":
    """Lets `paths` go on after an option, which argparse cannot do below a subcommand."""
    args, rest = parser.parse_known_args(arguments)
    if "paths" in args and "refuse" in args:
        options_end = rest.index("--") if "--" in rest else len(rest)
        if unknown := [word for word in rest[:options_end] if word.startswith("-") and word != "-"]:
            args.refuse(f"unrecognized arguments: {' '.join(unknown)}")
        args.paths += rest[:options_end] + rest[options_end + 1 :]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def main(arguments: Sequence[str] | None = None) -> int:
    resumes = any(word in _RESUMING for word in (sys.argv[1:] if arguments is None else arguments)[:1])
    farewell = "Interrupted." + " The same command carries on from here." * resumes
    if arguments is None:
        take_over_the_process(farewell)
        # Searching torch's many objects for cycles, while it is imported and again at exit, takes half a second.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    import argparse  # only now, so that Ctrl-C finds its handler

    from frametk.cli import (
        clean,
        compare,
        convert,
        export,
        importing,
        infer,
        new_recipe,
        recipe,
        report,
        score,
        speakers,
    )

    parser = argparse.ArgumentParser(prog="frametk", description=_DESCRIPTION)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    of_models = infer, speakers, export, importing
    for module in (*of_models, score, report, compare, convert, new_recipe, recipe, clean):
        module.add_parser(commands)
    args = _parse(parser, arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show is no error
    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        pass
    except KeyboardInterrupt:
        say(farewell)
        return INTERRUPTED
    except Exception as error:
        if not (message := explain(error, resumes)):
            raise
        say(f"Error: {message}")
    try:
        sys.stdout.flush()
    except OSError:  # or Python would try again at exit, and report it in its own way
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1
