"""The tables of docs/performance.md: each job beside its peers, in one run.

python tests/benchmarks/speed.py recipes/librispeech/exp/default MEETINGS

MEETINGS is a folder of audio with RTTM files. The peers come with `pip install -e '.[benchmark]'`.
"""

import argparse
import copy
import functools
import json
import os
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import frametk
from frametk.audio import INT16_SCALE, find_audio, read_audio
from frametk.experiment.config import load_config
from frametk.formats.annotations import read_annotations
from frametk.frontend.extractor import FeatureExtractor
from frametk.models.hub import SEGMENTATION, fetch
from frametk.models.network import Shape, build_network
from frametk.scoring.diarization import score_diarization
from frametk.speaker.chunk_sincnet import ChunkSincNet
from frametk.timeline import Turn

SPEAKER_RECIPE = Path(__file__).resolve().parents[2] / "recipes/speaker"
RATE = 16000
CORES = os.cpu_count() if sys.platform == "darwin" else len(os.sched_getaffinity(0))
SETTLING_SECONDS = 0.2  # idle threads of onnxruntime and torch spin a while, on the other side's cores
FEW = 4  # recordings, for the jobs whose time does not depend on what is said


@dataclass
class Row:
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""

    def __str__(self):
        return f"| {' | '.join(vars(self).values())} |"


class Bench:
    def __init__(self, args):
        self.experiment, self.meetings, self.repeats = args.experiment.absolute(), args.meetings, args.repeats
        self.files, self.cpu_time = find_audio(args.meetings)[: args.recordings], args.cpu_time
        self.audio, self.decoding_seconds = self.timed(lambda: [read_audio(f, RATE) for f in self.files])

    @functools.cached_property
    def model(self):
        return frametk.load(self.experiment / "model", device="cpu")

    def clock(self):
        return time.process_time() + sum(os.times()[2:4]) if self.cpu_time else time.perf_counter()

    def timed(self, function, *arguments, **keywords):
        time.sleep(SETTLING_SECONDS)
        started = self.clock()
        return function(*arguments, **keywords), self.clock() - started

    def race(self, runners, inputs, repeats=None):
        """Each runner's seconds: for each input the least of some runs, in which the runners take turns."""
        totals = dict.fromkeys(runners, 0.0)
        for each in inputs:
            rounds = [
                {name: self.timed(run, each)[1] for name, run in runners.items()}
                for _ in range(repeats or self.repeats)
            ]
            totals = {name: total + min(own[name] for own in rounds) for name, total in totals.items()}
        return totals

    def python(self, *arguments, cwd=None):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True)


def compared(job, seconds, describe):
    """frametk against the fastest of the others."""
    peers = sorted(set(seconds) - {"frametk"}, key=seconds.get)
    others = "; ".join(f"{name} {describe(seconds[name])}" for name in peers)
    return Row(job, describe(seconds["frametk"]), others, f"{seconds[peers[0]] / seconds['frametk']:.1f}")


def real_time(recordings):
    return lambda seconds: f"{sum(map(len, recordings)) / RATE / seconds:,.0f} x"


def fbank_extractors(dither):
    import lhotse

    ours = FeatureExtractor(replace(load_config(SPEAKER_RECIPE, []).frontend, dither=dither))
    with warnings.catch_warnings(action="ignore"):  # about snip_edges
        config = lhotse.FbankConfig(window_type="hamming", dither=dither, snip_edges=True, high_freq=0)
        return ours, lhotse.Fbank(config)


def fbank_runners(dither):
    """Each takes (the samples, a tensor on the 16-bit scale, a list likewise)."""
    import kaldi_native_fbank as knf
    from torchaudio.compliance import kaldi

    ours, lhotses = fbank_extractors(dither)
    options = knf.FbankOptions()
    options.mel_opts.num_bins = 80
    options.frame_opts.dither, options.frame_opts.window_type = dither, "hamming"

    def native(scaled):
        fbank = knf.OnlineFbank(options)
        fbank.accept_waveform(RATE, scaled)
        return np.array([fbank.get_frame(frame) for frame in range(fbank.num_frames_ready)])

    return {
        "frametk": lambda audio: ours(audio[0]),
        "torchaudio": lambda audio: kaldi.fbank(
            audio[1], num_mel_bins=80, window_type="hamming", dither=dither
        ),
        "lhotse": lambda audio: lhotses.extract(audio[1], RATE),
        "kaldi-native-fbank": lambda audio: native(audio[2]),
    }


def fbank(bench):
    def forms(samples):
        """As each library takes them, made outside the timing."""
        scaled = torch.from_numpy(samples * INT16_SCALE)
        return samples, scaled[None], scaled.tolist()

    torch.set_num_threads(1)
    recordings = bench.audio[:FEW]
    excerpts = np.split(recordings[0][: 20 * 20480], 20)
    for job, dither, groups in (
        ("fbank, one thread", 0.0, [[samples] for samples in recordings]),
        ("fbank, with dither", 1.0, [[samples] for samples in recordings]),
        ("fbank of 1.3 s excerpts", 0.0, [excerpts]),
    ):
        runners = fbank_runners(dither)
        if not dither:
            example = forms(excerpts[-1])
            assert (runners["frametk"](example) - runners["torchaudio"](example)).abs().mean() < 1e-4
        in_a_row = {name: lambda group, run=run: list(map(run, group)) for name, run in runners.items()}
        seconds = bench.race(in_a_row, (list(map(forms, group)) for group in groups))
        yield compared(job, seconds, real_time([samples for group in groups for samples in group]))
    ours, lhotses = fbank_extractors(0.0)
    runners = {
        "frametk": lambda batch: ours.batch(batch[0]),
        "lhotse": lambda batch: lhotses.extract_batch(batch[1][0], RATE),
    }
    yield compared(
        "the same as one batch", bench.race(runners, [forms(np.stack(excerpts))]), real_time(excerpts)
    )
    torch.set_num_threads(CORES)


def osd(bench):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    file = fetch(SEGMENTATION, "--rows without osd")
    session = onnxruntime.InferenceSession(file, options)

    def segmentation(samples):
        for batch in torch.from_numpy(samples).unfold(0, 10 * RATE, 5 * RATE).split(8):
            session.run(None, {"input_values": batch[:, None].contiguous().numpy()})

    runners = {
        "frametk": lambda samples: bench.model.probabilities(samples, RATE),
        "segmentation-3.0": segmentation,
    }
    yield compared("OSD inference", bench.race(runners, bench.audio[:FEW]), real_time(bench.audio[:FEW]))


def diarization(bench):
    import senko

    # Its own warm-up compiles a clustering that it uses only for recordings of over 20 minutes.
    peer = senko.Diarizer(device="cpu", warmup=False)
    peer.logical_cores = CORES
    found = {"frametk": [], "senko": []}

    def ours(samples):
        found["frametk"].append(bench.model.diarize(samples, RATE).turns)

    def senkos(samples):
        segments = (peer.diarize_samples(samples, RATE) or {}).get("raw_segments", [])
        found["senko"].append([Turn(each["start"], each["end"], each["speaker"]) for each in segments])

    runners = {"frametk": ours, "senko": senkos}
    bench.race(runners, [bench.audio[0][: 10 * RATE]], repeats=1)  # to warm up
    yield compared("diarization", bench.race(runners, bench.audio, repeats=1), real_time(bench.audio))

    names, labels = [file.stem for file in bench.files], read_annotations(bench.meetings, "speakers")
    reference = {name: labels[name] for name in names}
    ours_der, peer_der = (
        score_diarization(reference, dict(zip(names, turns[1:], strict=True)))["overall"]["der"]
        for turns in found.values()
    )
    yield Row("its DER", f"{ours_der:.1f}%", f"senko {peer_der:.1f}%")

    starts = {
        "frametk": f"import frametk; frametk.load({str(bench.experiment / 'model')!r}, device='cpu')",
        "senko": "import senko; senko.Diarizer(device='cpu', warmup=False)",
    }
    seconds = {name: bench.timed(bench.python, "-c", code)[1] for name, code in starts.items()}
    yield compared("start-up: imports and loading", seconds, "{:.1f} s".format)
    formats = ", ".join(sorted({file.suffix[1:] for file in bench.files}))
    yield Row(f"decoding audio ({formats})", real_time(bench.audio)(bench.decoding_seconds))


def unpooled(bands):
    return bands


def with_plain_sinc_layer(network):
    """A copy whose first layer is one conv1d, pooled in the order in which that gives its outputs."""
    plain = copy.deepcopy(network)
    bank = plain.bank

    def pooled(samples, pooling):
        bands = functional.conv1d(samples[:, None], bank.taps()[:, None], None, bank.stride, bank.padding)
        if pooling is unpooled:
            return bands.mT
        if isinstance(plain, ChunkSincNet):
            return functional.max_pool1d(bands.abs(), 3)
        return bands.abs().unflatten(2, (-1, plain.pool)).sum(dim=3).mT

    bank.pooled = pooled
    return plain


def training_step(network):
    optimizer = torch.optim.AdamW(network.parameters(), foreach=True)

    def step(samples):
        optimizer.zero_grad()
        network(samples).square().mean().backward()
        optimizer.step()

    return step


def layer_step(network, samples):
    gradient = torch.randn_like(network.bank.pooled(samples, unpooled))
    return lambda samples: network.bank.pooled(samples, unpooled).backward(gradient)


def sinc(bench):
    for name, overrides in (
        ("SincNet, stride 8", ["speaker/model=sincnet"]),
        (
            "SincNet, stride 1",
            ["speaker/model=sincnet", "speaker.model.sinc_stride=1", "speaker.train.batch_size=8"],
        ),
        ("compact SincNet, stride 1", ["speaker/model=sincnet_compact"]),
    ):
        config = load_config(SPEAKER_RECIPE, overrides)
        network = build_network(config.speaker.model, Shape.of(FeatureExtractor(config.frontend)))
        networks = {"frametk": network, "conv1d": with_plain_sinc_layer(network)}
        train = config.speaker.train
        samples = torch.from_numpy(
            np.resize(bench.audio[0], (train.batch_size, round(train.chunk_seconds * RATE)))
        )
        with torch.no_grad():
            torch.testing.assert_close(*(each(samples[:4]) for each in networks.values()), atol=1e-2, rtol=0)
        for job, steps in (
            (f"{name}: training step", {key: training_step(n) for key, n in networks.items()}),
            ("its sinc layer alone", {key: layer_step(n, samples) for key, n in networks.items()}),
        ):
            yield compared(job, bench.race(steps, [samples]), lambda s: f"{1000 * s:.0f} ms")


def training(bench):
    for step in ("speaker", "frames", "sond"):
        path = bench.experiment / "stages" / step / "training.json"
        share = json.loads(path.read_text()).get("waiting_share") if path.exists() else None
        shown = "not recorded" if share is None else f"{share:.1%}"
        yield Row(f"waiting for data, step `{step}`", shown)


def commands(bench):
    labels = bench.meetings.absolute()
    for name, arguments in (
        ("--help", []),
        ("status", [f"name={bench.experiment.name}"]),
        ("score", ["der", labels, labels]),
    ):
        run = functools.partial(bench.python, cwd=bench.experiment.parents[1])
        log = run("-X", "importtime", "-m", "frametk", name, *arguments).stderr
        imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "frametk" in imported
        _, seconds = bench.timed(run, "-m", "frametk", name, *arguments)
        verdict = "imports torch" if "torch" in imported else "no torch"
        yield Row(f"`frametk {name}`", f"{seconds:.2f} s, {verdict}")


JOBS = {job.__name__: job for job in (fbank, osd, diarization, sinc, training, commands)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", type=Path, help="exp/<name> of a diarization recipe")
    parser.add_argument("meetings", type=Path)
    parser.add_argument("--rows", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--recordings", type=int, metavar="N", help="only the first N")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="diarization runs once")
    parser.add_argument("--cpu-time", action="store_true", help="for one core that other programs use too")
    args = parser.parse_args()
    torch.set_num_threads(CORES)
    bench = Bench(args)
    minutes = sum(map(len, bench.audio)) / RATE / 60
    clock = "CPU time" if args.cpu_time else "elapsed time"
    print(f"{CORES} core(s), torch {version('torch')}, {clock}, {minutes:.0f} minutes of audio\n")
    print(Row("job", "frametk", "peers", "ratio"), Row("---", "---", "---", "---:"), sep="\n")
    for name in args.rows:
        for row in JOBS[name](bench):
            print(row, flush=True)


if __name__ == "__main__":
    main()
