"""The `frametk` command. Subcommands import what they need when they run, so that it starts at once."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from frametk.cli import compare, convert, export, infer, new_recipe, recipe, report, score, speakers
from frametk.errors import UserError
from frametk.progress import say

_RESUMING = ("begin", "stage", "sweep")  # the commands of run.sh


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="frametk", description="Label audio frame by frame.")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for module in (infer, speakers, export, score, report, compare, convert, new_recipe, recipe):
        module.add_parser(commands)
    args = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show is no error
    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except UserError as error:
        say(f"Error: {error}")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        pass
    except OSError as error:
        say(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except KeyboardInterrupt:
        say("Interrupted." + " The same command carries on from here." * (args.command in _RESUMING))
        return 130
    try:
        sys.stdout.flush()
    except OSError:  # or Python would try again at exit, and report it in its own way
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1
