"""`frametk identify` and `frametk embed`: a speaker model on new audio."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.options import add_model_and_audio, add_output, bounded, fingerprint, load_model
from frametk.errors import UserError

if TYPE_CHECKING:
    from frametk.cli.batch import Run

_UNKNOWN = "<unknown>"


def add_parser(commands: Any) -> None:
    identify = commands.add_parser(
        "identify", help="who speaks in each file, as lines of path, speaker and score"
    )
    add_model_and_audio(identify)
    identify.add_argument(
        "--enroll", type=Path, metavar="DIR", help="more people: a folder or a file named after each"
    )
    identify.add_argument(
        "--only-enrolled", action="store_true", help="leave out the people that the model knows"
    )
    identify.add_argument(
        "--threshold",
        type=bounded(float, -1, 1),
        default=-1.0,
        metavar="X",
        help=f"a lower score gives {_UNKNOWN}",
    )
    identify.set_defaults(run=_identify)

    embed = commands.add_parser("embed", help="a unit vector for each file's speaker, as DIR/<id>.npy")
    add_model_and_audio(embed)
    add_output(embed)
    embed.set_defaults(run=_embed)


def _cell(text: str) -> str:
    """On one line and in one column."""
    return re.sub(r"[\t\r\n]", lambda match: repr(match[0])[1:-1], text)


def _identify(args: argparse.Namespace) -> int:
    from frametk.cli.inputs import Batch

    if args.only_enrolled and not args.enroll:
        raise UserError("--only-enrolled needs --enroll DIR.")
    model = load_model(args)
    people = model.people
    if args.enroll:
        enrolled = model.enroll(args.enroll)
        people = enrolled if args.only_enrolled else people | enrolled
    if not people.names:
        raise UserError(
            f"{args.model} knows nobody by name. Add --enroll DIR, with a folder for each person."
        )
    batch = Batch(args.audio)
    for audio in batch.files:
        found = None
        with batch.attempt(audio):
            found = model.identify(audio, channel=args.channel, among=people, threshold=args.threshold)
        if found:
            print(_cell(str(audio)), found.name or _UNKNOWN, f"{found.score:.3f}", sep="\t", flush=True)
    return batch.status


def _embed(args: argparse.Namespace) -> int:
    from frametk.cli.batch import Task, process_files
    from frametk.cli.results import embedding_result

    def load() -> tuple[str, "Run"]:
        model = load_model(args)
        model.speaker_model()  # another kind of model is refused once, not for each file
        return fingerprint(model), lambda audio, _: embedding_result(model.embed(audio, channel=args.channel))

    return process_files(args, Task([".npy"], load, "embed"))
