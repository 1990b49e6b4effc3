"""`frametk diarize` and `frametk detect`: a model on new audio."""

import argparse
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frametk.cli.options import add_model_command, add_output, add_running, bounded, load_model
from frametk.cli.scoring_options import add_reading_options
from frametk.cli.stream_options import add_live_diarization, add_stream_options, require_piped_input
from frametk.diarization.settings import CLUSTERERS
from frametk.errors import UserError
from frametk.formats.pcm_layout import ENCODINGS

if TYPE_CHECKING:
    from frametk.cli.batch import Given, Run
    from frametk.cli.results import Result


def _prior(text: str) -> tuple[str, float]:
    label, _, value = text.rpartition("=")
    try:
        return label, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError("must be LABEL=NUMBER") from None


_WORD_FORMATS = ("json", "srt", "vtt", "txt")
_DIARIZE_EXAMPLES = """\
  frametk diarize meeting.mp4                           print the turns as RTTM
  frametk diarize recordings/ -o out                    write out/<id>.rttm for each
  frametk diarize call.wav --num-speakers 2 -o out --format textgrid
  frametk diarize talk.mp3 --transcript talk.json       who said what, from Whisper's words
  frametk diarize exp/default/model meeting.wav         use a model that you trained"""
_DETECT_EXAMPLES = """\
  frametk detect meeting.wav                            print speech and overlap as JSON
  frametk detect exp/default/model clips/ -o out        write out/<id>.json for each
  arecord -f S16_LE -r 16000 | frametk detect exp/default/model --stream"""


def _add_labels_output(parser: argparse.ArgumentParser, formats: tuple[str, ...]) -> None:
    add_output(parser, "a file a recording, and what is done there is skipped", required=False)
    parser.add_argument(
        "--format", type=str.lower, choices=formats, default=formats[0], help=f"the default is {formats[0]}"
    )
    parser.add_argument(
        "--scores", action="store_true", help="also save frame probabilities and times as DIR/<id>.npz"
    )


def add_parser(commands: Any) -> None:
    _add_diarize(commands)
    _add_detect(commands)


def _add_diarize(commands: Any) -> None:
    diarize = add_model_command(
        commands, "diarize", "who spoke when", "[-o DIR] [OPTION...]", _DIARIZE_EXAMPLES
    )
    _add_labels_output(diarize, ("rttm", "csv", "textgrid", "audacity", "eaf", *_WORD_FORMATS))
    diarize.add_argument(
        "--transcript",
        type=Path,
        metavar="FILE_OR_FOLDER",
        help="words to give speakers to: Whisper's JSON, SRT, VTT or CTM. The default format is then txt",
    )
    diarize.add_argument("--exclusive", action="store_true", help="at most one speaker at a time")
    diarize.add_argument("--link", action="store_true", help="one name for one person, across the recordings")
    diarize.add_argument(
        "--clustering", type=str.lower, choices=CLUSTERERS, help="in place of the model's own"
    )
    known = diarize.add_argument_group("what you know about the recordings")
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
    add_running(diarize)
    diarize.set_defaults(run=_diarize, finds="speech", format=None)
    add_live_diarization(diarize)


def _add_detect(commands: Any) -> None:
    summary = "timed sound events, or speech and overlap"
    detect = add_model_command(commands, "detect", summary, "[-o DIR] [OPTION...]", _DETECT_EXAMPLES)
    _add_labels_output(detect, ("json", "textgrid", "audacity", "csv", "raven", "eaf"))
    detect.add_argument(
        "--window",
        type=bounded(float, 0.25, 600),
        metavar="S",
        help="the audio that the network hears at once",
    )
    live = add_stream_options(detect, "event")
    live.add_argument("--encoding", type=str.lower, choices=ENCODINGS, help="the default is s16le")
    tuned = detect.add_argument_group("in place of the values tuned on dev")
    share, seconds = bounded(float, 0, 1), bounded(float, 0, 3600)
    tuned.add_argument(
        "--prior", type=_prior, action="append", default=[], metavar="LABEL=X", help="scale a label's odds"
    )
    tuned.add_argument(
        "--smoothing", type=seconds, metavar="S", help="average the probabilities over S seconds"
    )
    tuned.add_argument("--merge-gap", type=seconds, metavar="S", help="join events at most S seconds apart")
    tuned.add_argument("--min-duration", type=seconds, metavar="S", help="drop shorter events")
    tuned.add_argument(
        "--min-confidence", type=share, metavar="P", help="drop events of a lower mean probability"
    )
    threshold = tuned.add_mutually_exclusive_group()
    threshold.add_argument("--threshold", type=share, metavar="P")
    threshold.add_argument(
        "--target-recall", type=share, metavar="R", help="the thresholds that gave this frame recall on dev"
    )
    threshold.add_argument("--target-precision", type=share, metavar="P", help="likewise for precision")
    add_running(detect)
    detect.set_defaults(run=_detect, finds="events")


def _check_arguments(args: argparse.Namespace) -> None:
    from frametk.cli.positionals import split_positionals

    split_positionals(args)
    if not args.output and (args.scores or args.overwrite):
        args.refuse("--scores and --overwrite are for files, so they need -o DIR")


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


def _check_diarize_options(args: argparse.Namespace) -> None:
    args.format = args.format or ("txt" if args.transcript else "rttm")
    if args.transcript and args.format not in _WORD_FORMATS:
        args.refuse(f"--format {args.format} holds no words; --transcript needs {', '.join(_WORD_FORMATS)}")
    if args.channel_speakers and (args.channel or args.speech or args.clustering):
        args.refuse(
            "--channel-speakers hears every channel itself, without --channel, --speech or --clustering"
        )
    if args.clustering and args.first_pass:
        args.refuse("--first-pass replaces the clustering, so it takes no --clustering")


def _diarize(args: argparse.Namespace) -> int:
    _check_diarize_options(args)
    _check_arguments(args)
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


def _check_files_or_stream(args: argparse.Namespace) -> None:
    if not args.stream:
        if args.sample_rate or args.channels or args.encoding:
            args.refuse("--rate, --channels and --encoding describe a --stream; files state their own")
    elif args.audio not in ([], [Path("-")]) or args.output or args.format != "json":
        args.refuse("--stream reads standard input and prints JSON, without AUDIO, -o or --format")
    else:
        require_piped_input(args)


def _detect(args: argparse.Namespace) -> int:
    _check_arguments(args)
    _check_files_or_stream(args)
    from frametk.cli.batch import Task, process_files
    from frametk.cli.results import detection_result, label_suffixes

    options = {
        "window_seconds": args.window,
        "priors": dict(args.prior),
        "threshold": args.threshold,
        "smoothing_seconds": args.smoothing,
        "min_duration_seconds": args.min_duration,
        "merge_gap_seconds": args.merge_gap,
        "min_confidence": args.min_confidence,
        "target_recall": args.target_recall,
        "target_precision": args.target_precision,
    }
    if args.stream:
        from frametk.cli.stream import detect_stream

        return detect_stream(load_model(args).adjusted(**options), args)

    def load() -> tuple[str, "Run"]:
        model = load_model(args)
        detect = partial(model.adjusted(**options).detect, channel=args.channel)
        classifier = model.frame_model().classifier
        has_background = classifier.exclusive and classifier.background
        return model.fingerprint, lambda audio, _: detection_result(
            detect(audio), args, audio, has_background
        )

    settings = ["detect", options, args.format == "raven"]  # whose suffix is Audacity's too
    return process_files(args, Task(label_suffixes(args), load, settings))
