"""Stage 3: unnormalised float16 features, audio that is quick to seek in, and CMVN from train alone."""

import functools
import operator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from frametk.audio import audio_info, read_audio, write_audio
from frametk.data.arrays import array_path, save_array
from frametk.data.corpus import Recording
from frametk.data.lists import real_and_simulated, write_recordings
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor
from frametk.progress import parallel_map, say


def _extract(
    extractor: FeatureExtractor, out: Path, subset: str, recording: Recording
) -> tuple[Recording, Cmvn]:
    samples = read_audio(recording.audio, extractor.sample_rate)
    features = extractor.unnormalised(samples).numpy()
    save_array(array_path(out, subset, recording.id), features.astype(np.float16))
    source = audio_info(recording.audio)
    if not source.is_mono_wav or source.sample_rate != extractor.sample_rate:
        recording = replace(recording, audio=out / subset / "audio" / f"{recording.id}.wav")
        write_audio(recording.audio, samples, extractor.sample_rate)
    if recording.regions is not None:
        features = features[recording.labelled(extractor.grid.centres(len(features)))]
    return recording, Cmvn.of(features)


def run(job: Job) -> None:
    torch.set_num_threads(1)  # recordings run side by side instead
    given = Cmvn.load(job.config.cmvn_file) if job.config.cmvn_file else None
    extractor = FeatureExtractor(job.config.frontend, given)
    for subset in ("train", "held_out", "dev"):
        listed = real_and_simulated(job.inputs, subset)
        usable = [r for r in listed if extractor.settings.frames_in(int(r.seconds * extractor.sample_rate))]
        if not usable:
            if subset == "held_out":
                continue
            raise UserError(f"The corpus gives no {subset} recordings. Check corpus.dir and corpus.exclude.")
        extract = functools.partial(_extract, extractor, job.out, subset)
        recordings, statistics = zip(
            *parallel_map(extract, usable, job.jobs, f"Features of {subset}"), strict=True
        )
        write_recordings(job.out / subset, recordings)
        say(
            f"  {subset}: {len(usable)} recordings; {len(listed) - len(usable)} shorter than a frame left out"
        )
        if subset == "train":
            FeatureExtractor(job.config.frontend, given or functools.reduce(operator.add, statistics)).save(
                job.out
            )
