"""The table of docs/live.md: DER and speed of live diarization, beside the same model offline.

python tests/benchmarks/live.py FOLDER... [--models builtin] [--latencies 2] [--files 4]   # audio with RTTM files

Collar 0, overlap scored, whole recordings, nothing oracle. Speed is seconds of audio for a second of CPU time.
`pretrained` takes its embedder from FRAMETK_EMBEDDER, if that is set.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import soundfile

import frametk
from frametk.audio import find_audio
from frametk.formats.annotations import read_annotations
from frametk.scoring.diarization import score_diarization
from frametk.timeline import labels_of, merge_turns


def offline(model, samples, rate):
    return model.diarize(samples, rate).turns


def live(latency, model, samples, rate):
    stream, size = model.stream_speakers(rate, latency), rate // 10
    turns = [turn for at in range(0, len(samples), size) for turn in stream.accept(samples[at : at + size])]
    return merge_turns(turns + stream.finish())


def main(args):
    print("| model | set | latency | DER | miss | false alarm | confusion | names | times real time |")
    runs = {"offline": offline} | {f"{latency:g} s": partial(live, latency) for latency in args.latencies}
    for name in args.models:
        model = frametk.load(name, device="cpu", jobs=1)
        for folder in args.folders:
            audio = {
                file.stem: soundfile.read(file, dtype="float32") for file in find_audio(folder)[: args.files]
            }
            reference = {
                key: own for key, own in read_annotations(folder, "speakers").items() if key in audio
            }
            seconds = sum(len(samples) / rate for samples, rate in audio.values())
            for latency, run in runs.items():
                started = time.process_time()
                found = {key: run(model, *own) for key, own in audio.items()}
                speed = seconds / (time.process_time() - started)
                overall = score_diarization(reference, found)["overall"]
                rates = [f"{overall[key]:.1f}" for key in ("der", "miss", "false_alarm", "confusion")]
                names, people = (
                    sum(len(labels_of(own)) for own in each.values()) for each in (found, reference)
                )
                place = f"{folder.parent.name}/{folder.name} ({len(audio)})"
                cells = [name, place, latency, *rates, f"{names} for {people}", f"{speed:.1f}"]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--models", nargs="+", default=["pretrained", "builtin"])
    parser.add_argument("--latencies", type=float, nargs="+", default=[1, 2, 5])
    parser.add_argument("--files", type=int, help="only the first so many of each folder")
    main(parser.parse_args())
