"""Stage 5: the speaker embedder."""

from frametk.data.acoustics import Noises
from frametk.data.voices import load_voices
from frametk.experiment.experiment import Job
from frametk.frontend.extractor import FeatureExtractor
from frametk.inference.frame_model import FrameModel
from frametk.models.network import Shape
from frametk.stages.training import new_network, train
from frametk.tasks.speaker import SpeakerTask

_WINDOW_SECONDS = 10.0


def run(job: Job) -> None:
    settings = job.config.speaker
    assert settings
    extractor = FeatureExtractor.load(job.inputs["features"])
    model = FrameModel(new_network(job, settings, Shape.of(extractor)), extractor, _WINDOW_SECONDS)
    voices, dev = (
        load_voices(job.inputs["voices"] / name, extractor.sample_rate) for name in ("train", "dev")
    )
    noises = Noises.listed_in(job.inputs["prepare"], extractor.sample_rate)
    train(job, settings, SpeakerTask(model, voices, dev, noises, settings))
    model.save(job.out / "model")
