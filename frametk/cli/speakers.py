"""`frametk identify` and `frametk embed`: a speaker model on new audio."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from frametk.cli.options import add_model_and_audio, add_output, add_running, bounded, load_model
from frametk.errors import UserError

if TYPE_CHECKING:
    from frametk.cli.batch import Run

_UNKNOWN = "<unknown>"
_IDENTIFY_EXAMPLES = """\
  frametk identify clips/ --enroll people/              print each file's path, speaker and cosine
  frametk identify exp/default/model clip.wav           choose among the people that it was trained on"""
_EMBED_EXAMPLES = """\
  frametk embed clips/ -o out                           write out/<id>.npy for each
  frametk embed wespeaker.onnx clips/ -o out            MODEL may be an ONNX embedder too"""


def add_identify(identify: argparse.ArgumentParser) -> None:
    add_model_and_audio(identify, "[OPTION...]", _IDENTIFY_EXAMPLES)
    identify.add_argument(
        "--enroll", type=Path, metavar="DIR", help="more people: a folder or a file named after each"
    )
    identify.add_argument(
        "--only-enrolled", action="store_true", help="leave out the people that the model knows"
    )
    identify.add_argument(
        "--threshold",
        type=bounded(float, -1, 1),
        metavar="X",
        help=f"a lower cosine gives {_UNKNOWN}; by default, one that a stranger might reach. -1 names everybody",
    )
    add_running(identify)
    identify.set_defaults(run=_identify)


def add_embed(embed: argparse.ArgumentParser) -> None:
    add_model_and_audio(embed, "-o DIR [OPTION...]", _EMBED_EXAMPLES)
    add_output(embed, "a file a recording, and what is done there is skipped")
    add_running(embed)
    embed.set_defaults(run=_embed)


def _cell(text: str) -> str:
    """On one line and in one column."""
    return re.sub(r"[\t\r\n]", lambda match: repr(match[0])[1:-1], text)


def _identify(args: argparse.Namespace) -> int:
    from frametk.audio import find_audio
    from frametk.cli.inputs import Batch
    from frametk.cli.positionals import split_positionals

    split_positionals(args, takes_onnx=True)
    if args.enroll:
        find_audio(args.enroll)  # a wrong path is reported before a model is fetched
    elif args.only_enrolled or not args.model:
        needy = "--only-enrolled" if args.only_enrolled else "A ready model knows nobody by name, so it"
        raise UserError(f"{needy} needs --enroll DIR, with a folder or a file named after each person.")
    if not (batch := Batch(args.audio)).files:
        return batch.status
    model = load_model(args)
    people = model.people
    if args.enroll:
        enrolled = model.enroll(args.enroll)
        people = enrolled if args.only_enrolled else people | enrolled
    if not people.names:
        raise UserError(
            f"{model.name} knows nobody by name. Add --enroll DIR, with a folder for each person."
        )
    for audio in batch.files:
        found = None
        with batch.attempt(audio):
            found = model.identify(audio, channel=args.channel, among=people, threshold=args.threshold)
        if found:
            print(_cell(str(audio)), found.name or _UNKNOWN, f"{found.score:.3f}", sep="\t", flush=True)
    return batch.status


def _embed(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Task, process_files
    from frametk.cli.positionals import split_positionals
    from frametk.cli.results import embedding_result

    split_positionals(args, takes_onnx=True)

    def load() -> tuple[str, "Run"]:
        model = load_model(args)
        model.speaker_model()  # another kind of model is refused once, not for each file
        return model.fingerprint, lambda audio, _: embedding_result(model.embed(audio, channel=args.channel))

    return process_files(args, Task([".npy"], load, "embed"))
