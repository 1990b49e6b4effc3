"""The tables of docs/models.md: the ready models beside sherpa-onnx and senko, in one run.

python tests/benchmarks/ready_models.py der campplus.onnx FOLDER...     # audio with RTTM files
python tests/benchmarks/ready_models.py copies campplus.onnx FOLDER...  # the same at other rates, as MP3, quieter
python tests/benchmarks/ready_models.py speed campplus.onnx FOLDER...
python tests/benchmarks/ready_models.py busy campplus.onnx AUDIO        # beside a busy program on each core
python tests/benchmarks/ready_models.py batch campplus.onnx AUDIO       # 500 excerpts of it

campplus_to_onnx.py makes the embedder's file, and the peers come with `pip install -e '.[benchmark]'`.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import frametk
from frametk.audio import find_audio, read_audio, write_audio
from frametk.timeline import Turn, labels_of

RATE, CORES = 16000, len(os.sched_getaffinity(0))
SEGMENTATION_METADATA = {
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
    "sample_rate": RATE,
    "window_size": 10 * RATE,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
}


def segmentation_for_sherpa(folder):
    import onnx

    from frametk.models import hub

    model = onnx.load(hub.fetch(hub.SEGMENTATION, "nothing"))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in SEGMENTATION_METADATA.items()})
    onnx.save(model, path := Path(folder, "segmentation.onnx"))
    return path


def sherpa(segmentation, embedder):
    import sherpa_onnx as so

    pyannote = so.OfflineSpeakerSegmentationPyannoteModelConfig(model=str(segmentation))
    config = so.OfflineSpeakerDiarizationConfig(
        segmentation=so.OfflineSpeakerSegmentationModelConfig(pyannote=pyannote, num_threads=CORES),
        embedding=so.SpeakerEmbeddingExtractorConfig(model=str(embedder), num_threads=CORES),
        clustering=so.FastClusteringConfig(num_clusters=-1, threshold=0.8),
    )
    peer = so.OfflineSpeakerDiarization(config)
    return lambda samples: [
        Turn(t.start, t.end, str(t.speaker)) for t in peer.process(samples).sort_by_start_time()
    ]


def senko():
    import senko

    peer = senko.Diarizer(device="cpu", warmup=False)
    peer.logical_cores = CORES
    return lambda samples: [
        Turn(each["start"], each["end"], each["speaker"])
        for each in (peer.diarize_samples(samples, RATE) or {}).get("raw_segments", [])
    ]


def ours(name, embedder=None):
    model = frametk.load(name, embedder=embedder, device="cpu")
    return lambda samples: model.diarize(samples, RATE).turns


def systems(args):
    makers = {
        "pretrained": lambda: ours("pretrained", args.embedder),
        "builtin": lambda: ours("builtin"),
        "sherpa-onnx": lambda: sherpa(segmentation_for_sherpa(args.scratch), args.embedder),
        "senko": senko,
    }
    return {name: makers[name]() for name in args.systems}


def timed(function, *arguments):
    time.sleep(0.2)  # the idle threads of the system before spin for a while
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(args, *arguments):
    python("-m", "frametk", "diarize", "pretrained", *arguments, "--embedder", args.embedder)


def der(args):
    from frametk.formats.annotations import read_annotations
    from frametk.scoring.diarization import score_diarization

    print("| system | set | DER | miss | false alarm | confusion | right count |")
    for name, run in systems(args).items():
        for folder in args.paths:
            reference = read_annotations(folder, "speakers")
            found = {file.stem: run(read_audio(file, RATE)) for file in find_audio(folder)}
            overall = score_diarization(reference, found)["overall"]
            rates = " | ".join(f"{overall[key]:.2f}" for key in ("der", "miss", "false_alarm", "confusion"))
            right = sum(
                len(labels_of(turns)) == len(labels_of(reference[key])) for key, turns in found.items()
            )
            print(
                f"| {name} | {folder.parent.name}/{folder.name} | {rates} | {right} of {len(found)} |",
                flush=True,
            )


def copies(args):
    import soundfile

    from frametk.formats.annotations import read_annotations
    from frametk.scoring.diarization import score_diarization

    kinds = {
        "8 kHz": ("wav", 8000, 1),
        "44.1 kHz": ("wav", 44100, 1),
        "MP3": ("mp3", 44100, 1),
        "26 dB quieter": ("wav", RATE, 0.05),
    }

    def copy(file, suffix, rate, gain):
        soundfile.write(path := Path(args.scratch, f"copy.{suffix}"), gain * read_audio(file, rate), rate)
        return read_audio(path, RATE)

    print("| system | set | copy | DER | DER against the original's turns |")
    for name, run in systems(args).items():
        for folder in args.paths:
            reference, files = read_annotations(folder, "speakers"), find_audio(folder)
            found = {"original": {file.stem: run(read_audio(file, RATE)) for file in files}}
            found |= {
                kind: {file.stem: run(copy(file, *own)) for file in files} for kind, own in kinds.items()
            }
            for kind, turns in found.items():
                ders = (
                    score_diarization(own, turns)["overall"]["der"] for own in (reference, found["original"])
                )
                print(
                    f"| {name} | {folder.parent.name} | {kind} |",
                    "{:.2f} | {:.2f} |".format(*ders),
                    flush=True,
                )


def speed(args):
    files = [file for path in args.paths for file in find_audio(path)]
    audio, runners = [read_audio(file, RATE) for file in files], systems(args)
    seconds, totals = sum(map(len, audio)) / RATE, dict.fromkeys(runners, 0.0)
    for run in runners.values():
        run(audio[0][: 12 * RATE])
    for samples in audio:
        for name, run in runners.items():
            totals[name] += timed(run, samples)
    totals["pretrained, as a command"] = timed(command, args, *files)
    peer = [__file__, "sherpa", args.embedder, segmentation_for_sherpa(args.scratch), *files]
    totals["sherpa-onnx, as a program"] = timed(python, *peer)
    print(f"{seconds:.0f} s of audio on {CORES} core(s)")
    for name, total in totals.items():
        print(f"| {name} | {total:.1f} s | {seconds / total:.0f} x |")


def sherpa_program(args):
    run = sherpa(args.paths[0], args.embedder)
    for file in args.paths[1:]:
        print(run(read_audio(file, RATE)))


def busy(args):
    with contextlib.ExitStack() as stack:
        for _ in range(CORES):
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        for _ in range(3):
            times = (timed(command, args, *args.paths, *jobs) for jobs in ([], ["--nj", 1]))
            print("| every core {:.1f} s | --nj 1 {:.1f} s |".format(*times))


def batch(args):
    samples, folder = read_audio(args.paths[0], RATE), Path(args.scratch)
    for number in range(500):
        write_audio(folder / f"in/{number}.wav", samples[number * RATE // 5 :][: 5 * RATE], RATE)
    print(f"| one file of 5 s | {timed(command, args, folder / 'in/0.wav'):.1f} s |")
    for job in ("500 of them", "the same command again"):
        print(f"| {job} | {timed(command, args, folder / 'in', '-o', folder / 'out'):.1f} s |")


if __name__ == "__main__":
    jobs = {
        "der": der,
        "copies": copies,
        "speed": speed,
        "busy": busy,
        "batch": batch,
        "sherpa": sherpa_program,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("embedder", type=Path)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--systems", nargs="+", default=["pretrained", "builtin", "sherpa-onnx", "senko"])
    with tempfile.TemporaryDirectory() as scratch:
        args = parser.parse_args(namespace=argparse.Namespace(scratch=scratch))
        jobs[args.job](args)
