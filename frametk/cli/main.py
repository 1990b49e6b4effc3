"""The `frametk` command. Only the chosen subcommand's module is imported, so that it starts at once."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from frametk.cli.failures import INTERRUPTED, explain, take_over_the_process
from frametk.progress import say

if TYPE_CHECKING:
    import argparse

# Each command's summary, and the function in this package that adds its arguments.
_COMMANDS = {
    "diarize": ("who spoke when", "diarize.add_arguments"),
    "detect": ("timed sound events, or speech and overlap", "detect.add_arguments"),
    "identify": ("who speaks in each file", "speakers.add_identify"),
    "embed": ("a speaker embedding of each file, as a unit vector", "speakers.add_embed"),
    "export": ("a model's networks as ONNX, described in DIR/export.json", "export.add_arguments"),
    "import": ("FunASR's published SOND, as a packed model", "importing.add_arguments"),
    "score": ("compare a system's output with a reference", "score.add_arguments"),
    "report": ("write an HTML page that shows where a system's errors are", "report.add_arguments"),
    "compare": ("the paired difference between two experiments or outputs", "compare.add_arguments"),
    "convert": ("convert annotations, or CMVN statistics, to another format", "convert.add_arguments"),
    "new-recipe": ("copy a recipe to a folder of your own", "new_recipe.add_arguments"),
    "root": ("print the folder of the shared conf/, local/ and recipes/", "new_recipe.add_root"),
    "status": ("in a recipe: each stage done, stale (and why) or missing", "recipe.add_status"),
    "config": ("in a recipe: every setting, resolved", "recipe.add_config"),
    "clean": ("in a recipe: show or remove the cached data that no experiment uses", "clean.add_arguments"),
    "begin": ("for run.sh: run an experiment's stages", "recipe.add_begin"),
    "sweep": ("for run.sh -m: an experiment for each value of KEY=A,B", "recipe.add_sweep"),
    "check": ("for run.sh: check the settings, and fetch pretrained models", "recipe.add_check"),
    "stage": ("for run.sh: run one stage, unless it is up to date", "recipe.add_stage"),
}
_RESUMING = ("begin", "stage", "sweep")  # the commands of run.sh
_DESCRIPTION = "Label audio frame by frame. To see who spoke when, try: frametk diarize meeting.mp4"


def _parse(words: Sequence[str]) -> "argparse.Namespace":
    import argparse  # only now, so that Ctrl-C finds its handler

    parser = argparse.ArgumentParser(prog="frametk", description=_DESCRIPTION)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (summary, source) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in words[:1]:
            module, function = source.split(".")
            getattr(import_module(f"frametk.cli.{module}"), function)(command)
            command.set_defaults(refuse=command.error, default_of=command.get_default)
    # `paths` may go on after an option, which argparse cannot do below a subcommand.
    args, rest = parser.parse_known_args(words)
    if "paths" in args:
        options_end = rest.index("--") if "--" in rest else len(rest)
        if unknown := [word for word in rest[:options_end] if word.startswith("-") and word != "-"]:
            args.refuse(f"unrecognized arguments: {' '.join(unknown)}")
        args.paths += rest[:options_end] + rest[options_end + 1 :]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    resumes = any(word in _RESUMING for word in words[:1])
    farewell = "Interrupted." + " The same command carries on from here." * resumes
    if arguments is None:
        take_over_the_process(farewell)
        # Searching torch's many objects for cycles, while it is imported and again at exit, takes half a second.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    args = _parse(words)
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
