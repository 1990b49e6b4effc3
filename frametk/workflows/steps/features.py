"""Stage 3: unnormalised features, audio that is quick to seek in, and CMVN from train alone."""

import functools
import operator
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch

from frametk.audio import as_int16, audio_info, wav_writer
from frametk.data.arrays import array_path, row_blocks, write_rows
from frametk.data.corpus import Recording
from frametk.data.lists import read_recordings, real_and_simulated, write_recordings
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.experiment.schema import lookup
from frametk.frontend.base import Waveform
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.ssl_encoder import SslEncoder
from frametk.progress import say
from frametk.training.encoded import require_room, store_recording


def _store_features(signal: Signal, recording: Recording, path: Path) -> Cmvn:
    extractor = signal.extractor
    features, statistics = signal.features(extractor), [Cmvn.of(np.zeros((0, extractor.size)))]
    labelled = recording.labelled(extractor.grid.centres(len(features)))

    def measured(rows: slice) -> np.ndarray:
        block = features[rows].numpy()
        statistics.append(Cmvn.of(block[labelled[rows]]))
        return block

    write_rows(path, (len(features), extractor.size), np.dtype(extractor.front_end.stored_as).type, measured)
    return functools.reduce(operator.add, statistics)


def _encode(job: Job, extractor: FeatureExtractor, level: bool, subset: str, recording: Recording) -> None:
    torch.set_num_threads(job.jobs)
    samples = Signal.from_file(recording.audio, extractor, level=level).waveform(extractor.sample_rate)
    path = array_path(job.out, subset, recording.id)
    store_recording(cast(SslEncoder, extractor.front_end), samples, path, job.config.runtime)


def _extract(
    extractor: FeatureExtractor, out: Path, subset: str, recording: Recording
) -> tuple[Recording, Cmvn | None]:
    """`extractor` has no CMVN."""
    torch.set_num_threads(1)  # recordings run side by side instead
    source, rate = audio_info(recording.audio), extractor.sample_rate
    has_features = not isinstance(extractor.front_end, Waveform | SslEncoder)
    needs_copy = not source.is_mono_wav or source.sample_rate != rate
    if not (has_features or needs_copy):
        return recording, None
    signal, path = Signal.from_file(recording.audio, extractor), array_path(out, subset, recording.id)
    statistics = _store_features(signal, recording, path) if has_features else None
    if needs_copy:
        recording = replace(recording, audio=out / subset / "audio" / f"{recording.id}.wav")
        waveform = signal.waveform(rate)
        with wav_writer(recording.audio, rate) as write:
            for rows in row_blocks(len(waveform)):
                write(as_int16(waveform[rows].numpy()))
    return recording, statistics


def run(key: str, level: bool, job: Job) -> None:
    """`key` is that of the front end's settings, and `level` whether its model will hear speech at one level."""
    given = Cmvn.load(job.config.cmvn_file) if job.config.cmvn_file else None
    extractor = FeatureExtractor(lookup(job.config, key))
    for subset in ("train", "held_out", "dev"):
        listed = real_and_simulated(job.inputs, subset)
        usable = [
            r for r in listed if extractor.label_frames.frames_in(int(r.seconds * extractor.sample_rate))
        ]
        if not usable:
            if subset == "held_out":
                continue
            raise UserError(f"The corpus gives no {subset} recordings. Check corpus.dir and corpus.exclude.")
        extract = functools.partial(_extract, extractor, job.out, subset)
        recordings, total = [], None
        for recording, statistics in job.map(extract, usable, f"Features of {subset}"):
            recordings.append(recording)
            total = total + statistics if total and statistics else statistics
        write_recordings(job.out / subset, recordings)
        say(
            f"  {subset}: {len(usable)} recordings; {len(listed) - len(usable)} shorter than a frame left out"
        )
        if subset == "train":
            extractor.with_cmvn(given or total).save(job.out)
    if isinstance(encoder := extractor.front_end, SslEncoder) and encoder.is_precomputed:
        sets = {subset: read_recordings(job.out / subset) for subset in ("train", "dev")}
        left = [r for name in sets for r in sets[name] if not array_path(job.out, name, r.id).exists()]
        require_room(encoder, sum(recording.seconds for recording in left), job.out)
        for subset, own in sets.items():
            encode = functools.partial(_encode, job, extractor, level, subset)
            list(job.map(encode, own, f"Encoding {subset}", networks=True))
