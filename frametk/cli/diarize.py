"""`frametk diarize`: who spoke when in new audio."""

import argparse
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.options import (
    add_labels_output,
    add_model_and_audio,
    add_reading_options,
    add_running,
    bounded,
    check_labels_output,
    load_model,
)
from frametk.cli.stream_options import add_stream_options, check_stream_options
from frametk.diarization.settings import CLUSTERERS
from frametk.errors import UserError
from frametk.formats.pcm_layout import ENCODINGS

if TYPE_CHECKING:
    from frametk.cli.batch import Given, Run
    from frametk.cli.results import Result

_WORD_FORMATS = ("json", "srt", "vtt", "txt")
# All that `diarize --stream` heeds. Any other option would be ignored, so it is refused.
_HEEDED_LIVE = {"stream", "latency", "sample_rate", "channels", "encoding", "channel", "max_speakers"}
_HEEDED_LIVE |= {"paths", "model", "audio", "format", "embedder", "trust_code", "device", "nj"}
_EXAMPLES = """\
  frametk diarize meeting.mp4                           print the turns as RTTM
  frametk diarize recordings/ -o out                    write out/<id>.rttm for each
  frametk diarize call.wav --num-speakers 2 -o out --format textgrid
  frametk diarize talk.mp3 --transcript talk.json       who said what, from Whisper's words
  frametk diarize exp/default/model meeting.wav         use a model that you trained"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_audio(parser, "[-o DIR] [OPTION...]", _EXAMPLES)
    add_labels_output(parser, ("rttm", "csv", "textgrid", "audacity", "eaf", *_WORD_FORMATS))
    parser.add_argument(
        "--transcript",
        type=Path,
        metavar="FILE_OR_FOLDER",
        help="words to give speakers to: Whisper's JSON, SRT, VTT or CTM. The default format is then txt",
    )
    parser.add_argument("--exclusive", action="store_true", help="at most one speaker at a time")
    parser.add_argument("--link", action="store_true", help="one name for one person, across the recordings")
    parser.add_argument(
        "--clustering", type=str.lower, choices=CLUSTERERS, help="in place of the model's own"
    )
    known = parser.add_argument_group("what you know about the recordings")
    count = known.add_mutually_exclusive_group()
    count.add_argument("--num-speakers", type=bounded(int, 1), metavar="N", help="how many people speak")
    count.add_argument("--max-speakers", type=bounded(int, 1), metavar="N", help="how many at most")
    count.add_argument(
        "--first-pass",
        type=Path,
        metavar="RTTM",
        help="a file or folder whose speakers replace the clustering",
    )
    count.add_argument("--channel-speakers", action="store_true", help="each channel is one person")
    known.add_argument(
        "--speech", type=Path, metavar="RTTM", help="a file or folder whose turns say where speech is"
    )
    add_reading_options(known, units=False)
    known.add_argument(
        "--enroll", type=Path, metavar="DIR", help="people to name: a folder or a file named after each"
    )
    known.add_argument(
        "--enroll-threshold",
        type=bounded(float, -1, 1),
        metavar="X",
        help="the least cosine for a name or a link; by default, more than a stranger might reach",
    )
    live = add_stream_options(parser, "piece of a turn")
    live.description = f"With --stream, --encoding is that of raw samples: {', '.join(ENCODINGS)}."
    live.add_argument(
        "--latency",
        type=bounded(float, 0.5, 30),
        metavar="S",
        help="the most audio that follows a moment before it is printed; the default is 2",
    )
    add_running(parser)
    parser.set_defaults(run=_diarize, finds="speech", format=None)


def _diarize(args: argparse.Namespace) -> int:
    from frametk.cli.positionals import split_positionals

    split_positionals(args)
    return _diarize_stream(args) if args.stream else _diarize_files(args)


def _diarize_stream(args: argparse.Namespace) -> int:
    for key, value in vars(args).items():
        if key not in _HEEDED_LIVE and value != args.default_of(key):
            instead = "Use --max-speakers" if key == "num_speakers" else "Leave it out"
            args.refuse(f"--{key.replace('_', '-')} is for whole recordings, not for a --stream. {instead}")
    args.encoding = args.encoding and args.encoding.lower()
    if args.encoding not in (None, *ENCODINGS):
        args.refuse(f"with --stream, --encoding is that of the samples: {', '.join(ENCODINGS)}")
    check_stream_options(args, "latency")
    from frametk.cli.stream import diarize_stream

    return diarize_stream(load_model(args), args)


def _given_turns(args: argparse.Namespace) -> Callable[[str], "Given"]:
    """Looks up a recording in the files of --speech, --first-pass and --transcript."""
    from frametk.formats.annotations import read_annotations
    from frametk.formats.transcripts import transcripts_in

    paths = {key: path for key in ("speech", "first_pass") if (path := getattr(args, key))}
    turns = {
        key: read_annotations(path, "speakers", args.encoding, tier=args.tier) for key, path in paths.items()
    }
    for_one = len(args.audio) == 1 and not args.audio[0].is_dir()
    words_of = args.transcript and transcripts_in(args.transcript, args.encoding, for_one)

    def of(recording: str) -> "Given":
        for key, path in paths.items():
            if recording not in turns[key]:
                raise UserError(
                    f"{path} has no recording '{recording}'. Add it; an empty {recording}.rttm is silence."
                )
        return {key: turns[key][recording] for key in paths} | (
            {"transcript": words_of(recording)} if words_of else {}
        )

    return of


def _check_options(args: argparse.Namespace) -> None:
    check_stream_options(args, "latency")
    check_labels_output(args)
    args.format = args.format or ("txt" if args.transcript else "rttm")
    if args.transcript and args.format not in _WORD_FORMATS:
        args.refuse(f"--format {args.format} holds no words; --transcript needs {', '.join(_WORD_FORMATS)}")
    if args.channel_speakers and (args.channel or args.speech or args.clustering):
        args.refuse(
            "--channel-speakers hears every channel itself, without --channel, --speech or --clustering"
        )
    if args.clustering and args.first_pass:
        args.refuse("--first-pass replaces the clustering, so it takes no --clustering")


def _diarize_files(args: argparse.Namespace) -> int:
    _check_options(args)
    from frametk.audio import find_audio
    from frametk.cli.batch import Task, process_files
    from frametk.cli.results import label_suffixes
    from frametk.files import file_digest

    keys = "num_speakers", "max_speakers", "clustering", "channel_speakers", "exclusive"
    options: dict[str, Any] = {key: getattr(args, key) for key in keys}
    options |= {"enrolled_threshold": args.enroll_threshold, "linkable": args.link}
    voices = find_audio(args.enroll) if args.enroll else []
    people = [(str(file.relative_to(args.enroll)), file_digest(file)) for file in voices]
    model = cache(partial(load_model, args))

    def result(audio: Path, found: Any) -> "Result":
        from frametk.cli.speaker_results import diarization_result  # which needs torch

        return diarization_result(found, args, audio)

    def load() -> tuple[str, "Run"]:
        model().diarizer()  # another kind of model is refused once, not for each file
        enrolled = model().enroll(args.enroll) if args.enroll else None
        common: dict[str, Any] = options | {"channel": args.channel, "enrolled": enrolled}

        def run(audio: Path, given: "Given") -> Any:
            found = model().diarize(audio, **common, **given)
            return found if args.link else result(audio, found)

        return model().fingerprint, run

    def link(found: dict[Path, Any]) -> list["Result"]:
        return list(map(result, found, model().link(list(found.values()), args.enroll_threshold)))

    settings = ["diarize", options, people, args.format == "txt"]  # whose suffix is Audacity's too
    task = Task(label_suffixes(args), load, settings, _given_turns(args), link if args.link else None)
    return process_files(args, task)
