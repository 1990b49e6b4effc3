"""`frametk identify` and `frametk embed`: a speaker model on new audio."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.options import add_model_and_audio, add_output, bounded
from frametk.errors import UserError
from frametk.progress import say

if TYPE_CHECKING:
    import numpy as np

    from frametk.inference.packed import SpeakerModel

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


def _load(args: argparse.Namespace) -> "SpeakerModel":
    from frametk.inference.device import choose_device
    from frametk.inference.packed import SpeakerModel

    return SpeakerModel.load(args.model, choose_device(args.device), args.trust_code)


def _embedding(model: "SpeakerModel", audio: Path, channel: int | None) -> "np.ndarray":
    from frametk.inference.embedder import embed_speech
    from frametk.inference.gallery import read_speech

    return embed_speech(model.embedder, read_speech(audio, model.embedder.extractor.sample_rate, channel))


def _cell(text: str) -> str:
    """On one line and in one column."""
    return re.sub(r"[\t\r\n]", lambda match: repr(match[0])[1:-1], text)


def _identify(args: argparse.Namespace) -> int:
    from frametk.cli.batch import list_files
    from frametk.inference.gallery import Gallery

    if args.only_enrolled and not args.enroll:
        raise UserError("--only-enrolled needs --enroll DIR.")
    model, files, status = _load(args), list_files(args.audio), 0
    gallery = model.gallery
    if args.enroll:
        enrolled = Gallery.enrol(model.embedder, args.enroll)
        gallery = enrolled if args.only_enrolled else gallery | enrolled
    if not gallery.names:
        raise UserError(
            f"{args.model} knows nobody by name. Add --enroll DIR, with a folder for each person."
        )
    for audio in files:
        try:
            (name,), (score,) = gallery.closest(_embedding(model, audio, args.channel)[None])
        except UserError as error:
            say(f"Error: {error}")
            status = 1
        else:
            print(
                _cell(str(audio)),
                name if score >= args.threshold else _UNKNOWN,
                f"{score:.3f}",
                sep="\t",
                flush=True,
            )
    return status


def _embed(args: argparse.Namespace) -> int:
    import numpy as np

    from frametk.cli.batch import process_files

    model = _load(args)

    def write(audio: Path, folder: Path, name: str) -> None:
        np.save(folder / f"{name}.npy", _embedding(model, audio, args.channel))

    return process_files(args, write)
