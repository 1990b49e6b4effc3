"""Stage 3: CMVN from the training voices. The embedder has its own, so that new meetings do not retrain it."""

import functools
import operator

import torch

from frametk.audio.levels import levelled
from frametk.data.voices import Voice, load_voices
from frametk.experiment.experiment import Job
from frametk.experiment.schema import lookup
from frametk.frontend.cmvn import Cmvn
from frametk.frontend.extractor import FeatureExtractor

_SECONDS_PER_VOICE = 10


def _statistics(extractor: FeatureExtractor, voice: Voice) -> Cmvn:
    torch.set_num_threads(1)  # voices run side by side instead
    rate = extractor.sample_rate
    return Cmvn.of(extractor.unnormalised(levelled(voice.read(0, _SECONDS_PER_VOICE * rate), rate)).numpy())


def run(key: str, job: Job) -> None:
    """`key` is that of the front end's settings."""
    extractor, cmvn = FeatureExtractor(lookup(job.config, key)), None
    if job.config.cmvn_file:
        cmvn = Cmvn.load(job.config.cmvn_file)
    elif extractor.front_end.takes_cmvn:
        voices = load_voices(job.inputs["voices"] / "train", extractor.sample_rate)
        measure = functools.partial(_statistics, extractor)
        cmvn = functools.reduce(operator.add, job.map(measure, voices, "CMVN of the voices"))
    extractor.with_cmvn(cmvn).save(job.out)
