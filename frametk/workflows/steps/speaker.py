"""Stage 5: the speaker embedder."""

from frametk.data.acoustics import Noises, Rooms
from frametk.data.lists import read_recordings
from frametk.data.voices import load_voices
from frametk.experiment.experiment import Job
from frametk.frontend.extractor import FeatureExtractor
from frametk.models.network import Shape
from frametk.speaker.embedder import NetworkEmbedder
from frametk.speaker.task import SpeakerSets, SpeakerTask
from frametk.workflows.steps.training import start, train

_WINDOW_SECONDS = 10.0


def run(job: Job) -> None:
    settings = job.config.speaker
    assert settings
    extractor = FeatureExtractor.load(job.inputs["voice_cmvn"], trust_code=True)
    begun = start(job, "speaker", settings, Shape.of(extractor), front_end=extractor.front_end)
    if begun.packed:
        extractor = FeatureExtractor.load(begun.packed, job.config.runtime.trust_code)
    model = NetworkEmbedder(begun.network, extractor, _WINDOW_SECONDS)
    rate, prepared = model.extractor.sample_rate, job.inputs["prepare"]
    trained, unseen, known = (
        load_voices(job.inputs["voices"] / name, rate) for name in ("train", "dev", "known_dev")
    )
    voices = SpeakerSets(trained, unseen, known, read_recordings(prepared / "recordings" / "dev"))
    task = SpeakerTask(
        model, voices, Noises.listed_in(prepared, rate), Rooms.listed_in(prepared, rate), settings
    )
    if train(job, settings, task, begun).best_step or not begun.is_trained:
        task.refit_last_layer()
    model.save(job.out / "model")
