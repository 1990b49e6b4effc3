"""The CPU time of every API method, command and recipe stage, on a small input and on one ten times its size.

python tests/benchmarks/scaling.py MEETINGS [--only WORD...]

MEETINGS is a folder of at least ten recordings with RTTM files. Everything runs on one thread, with `builtin`.
"""

import argparse
import contextlib
import functools
import importlib
import io
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import frametk
from frametk.audio import find_audio, read_audio, write_audio
from frametk.cli.main import main as frametk_main
from frametk.formats.annotations import read_annotations
from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn, labels_of

RATE = 16000
SCALES = (1, 10)
SCORED_COPIES = 100
LIVE_SHARE = 6  # live diarization gets a sixth of the audio
TRAINING = "train={steps:10,batch_size:4,evaluations:1}"
RECIPES = {
    "events": lambda n: [
        f"corpus.options.synthetic_clips={30 * n}",
        "events.train={steps:60,batch_size:8,evaluations:1}",
    ],
    "speaker": lambda n: [f"corpus.options.sentences_per_voice={3 * n}", f"speaker.{TRAINING}"],
    "demo": lambda n: [
        "start_from=builtin",
        f"corpus.options.sentences_per_voice={2 * n}",
        f"simulate={{train_meetings:{6 * n},held_out_meetings:{2 * n},dev_meetings:{2 * n},test_meetings:{2 * n}}}",
        *(f"{model}.{TRAINING}" for model in ("osd", "sond")),
    ],
}


class Inputs:
    """`scale` meetings end to end, as arrays and as files in `folder`."""

    def __init__(self, meetings, scale, folder):
        self.scale, self.folder = scale, folder
        files, labels = find_audio(meetings)[:scale], read_annotations(meetings, "speakers")
        self.meetings = [read_audio(file, RATE) for file in files]
        starts = np.cumsum([0, *map(len, self.meetings)]) / RATE
        self.samples = np.concatenate(self.meetings)
        self.stereo = np.stack([self.samples, np.roll(self.samples, 60 * RATE)], axis=1)
        turns = [
            Turn(turn.start + at, turn.end + at, turn.label)
            for file, at in zip(files, starts, strict=False)
            for turn in labels[file.stem]
        ]
        words = [
            {"word": " so", "start": at, "end": at + 0.3} for at in np.arange(0, starts[-1] - 1, 0.4).tolist()
        ]
        self.transcript = {
            "segments": [
                {"start": own[0]["start"], "end": own[-1]["end"], "text": " so" * len(own), "words": own}
                for own in (words[first : first + 12] for first in range(0, len(words), 12))
            ]
        }
        write_audio(folder / "audio" / "long.wav", self.samples, RATE)
        self.clips = np.split(self.samples[: 20 * scale * 3 * RATE], 20 * scale)
        for number, clip in enumerate(self.clips):
            write_audio(folder / "clips" / f"person{number // 5}" / f"{number}.wav", clip, RATE)

        rng, names = np.random.default_rng(0), labels_of(turns)
        for name in ("reference", "first", "second"):
            shifts = rng.uniform(0, 0.3 * (name != "reference"), len(turns))
            own = [
                Turn(turn.start + by, turn.end + by, turn.label if by < 0.27 else str(rng.choice(names)))
                for turn, by in zip(turns, shifts, strict=True)
            ]
            write_rttm(folder / f"{name}-long.rttm", {"long": own})
            write_rttm(folder / f"{name}.rttm", {f"copy{number}": own for number in range(SCORED_COPIES)})


def cpu_seconds(function, *arguments):
    def clock():
        return time.process_time() + sum(os.times()[2:4])

    started = clock()
    function(*arguments)
    return clock() - started


def live(stream, samples):
    for first in range(0, len(samples), RATE // 10):
        stream.accept(samples[first : first + RATE // 10])
    stream.finish()


def api(inputs):
    model = frametk.load("builtin", jobs=1)
    model.diarize(inputs.samples[: 30 * RATE], RATE)  # to warm up
    audio, clips = (inputs.samples, RATE), inputs.folder / "clips"
    yield "`detect`, `probabilities`", lambda: model.detect(*audio)
    yield "`stream`", lambda: live(model.stream(RATE), inputs.samples)
    yield "`diarize`", lambda: model.diarize(*audio)
    for name in ("ahc", "spectral", "vbx"):
        yield f"`diarize`, {name}", functools.partial(model.diarize, *audio, clustering=name)
    yield (
        "`diarize`, transcript, exclusive",
        lambda: model.diarize(*audio, transcript=inputs.transcript, exclusive=True),
    )
    yield "`diarize`, two channel speakers", lambda: model.diarize(inputs.stereo, RATE, channel_speakers=True)
    yield (
        "`diarize` of each meeting, `link`",
        lambda: model.link([model.diarize(own, RATE, linkable=True) for own in inputs.meetings]),
    )
    yield (
        "`stream_speakers`",
        lambda: live(model.stream_speakers(RATE), inputs.samples[: len(inputs.samples) // LIVE_SHARE]),
    )
    yield "`embed`", lambda: model.embed(*audio)
    people = functools.cache(lambda: model.enroll(clips))
    yield "`enroll`", people
    yield (
        "`identify` of each clip",
        lambda: [model.identify(clip, RATE, among=people()) for clip in inputs.clips],
    )


def commands(inputs):
    def run(line):
        with (inputs.folder / "audio" / "long.wav").open("rb") as audio:
            command = [sys.executable, "-m", "frametk", *line.split()]
            done = subprocess.run(command, cwd=inputs.folder, stdin=audio, capture_output=True, text=True)
        assert not done.returncode, done.stderr

    model = "builtin --nj 1"
    for name, arguments in {
        "diarize": f"{model} audio -o diarized",
        "diarize, done before": f"{model} audio -o diarized",
        "detect": f"{model} audio -o detected",
        "detect --stream": model,
        "embed": f"{model} clips -o embedded",
        "identify": f"{model} clips --enroll clips",
        "score der": "reference.rttm first.rttm",
        "score events": "reference.rttm first.rttm",
        "compare": "first.rttm second.rttm --reference reference.rttm",
        "convert": "reference.rttm -o converted --format textgrid",
        "report": "reference-long.rttm first-long.rttm --audio audio -o report.html",
        **(
            {"export": "builtin -o exported", "new-recipe": "recipe --from events", "--help": ""}
            if inputs.scale == 1
            else {}
        ),
    }.items():
        command, comma, remark = name.partition(",")
        yield f"`frametk {command}`{comma}{remark}", functools.partial(run, f"{command} {arguments}")


def recipes(inputs):
    """In this process, so that a stage's time is its work, without the imports."""
    for module in pkgutil.iter_modules([Path(frametk.__file__).parent / "workflows" / "steps"]):
        importlib.import_module(f"frametk.workflows.steps.{module.name}")
    importlib.import_module("torch._dynamo")  # which the optimisers import

    def run(recipe, *arguments):
        log, folder = io.StringIO(), inputs.folder / recipe
        with contextlib.redirect_stderr(log), contextlib.redirect_stdout(log):
            assert folder.exists() or not frametk_main(["new-recipe", str(folder), "--from", recipe])
            with contextlib.chdir(folder):
                assert not frametk_main([*arguments, "runtime.jobs=1", *RECIPES[recipe](inputs.scale)]), (
                    log.getvalue()
                )

    for recipe in RECIPES:
        for line in (
            (Path(frametk.__file__).parents[1] / "recipes" / recipe / "run.sh").read_text().splitlines()
        ):
            if line.startswith("stage "):
                _, number, name = line.split()[:3]
                yield f"{recipe} recipe, {number} {name}", functools.partial(run, recipe, "stage", number)
        yield f"{recipe} recipe, status", functools.partial(run, recipe, "status")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("meetings", type=Path)
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", default=[""], help="in the row, or api, commands, recipes"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_STATE_HOME": scratch, "OMP_NUM_THREADS": "1"}
        sizes = [Inputs(args.meetings, scale, Path(scratch, str(scale))) for scale in SCALES]
        print("| job | small | ten times | ratio |\n| --- | ---: | ---: | ---: |")
        for group in (api, commands, recipes):
            small, large = (dict(group(inputs)) for inputs in sizes)
            for job in (job for job in small if any(word in f"{group.__name__} {job}" for word in args.only)):
                seconds = [cpu_seconds(own[job]) for own in (small, large) if job in own]
                rest = f"{seconds[1]:.2f} | {seconds[1] / seconds[0]:.1f}" if job in large else " | "
                print(f"| {job} | {seconds[0]:.2f} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
