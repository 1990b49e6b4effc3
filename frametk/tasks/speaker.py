"""Learning speaker embeddings, with an additive angular margin softmax over augmented excerpts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from frametk.audio import amplitude, rms
from frametk.data.acoustics import Noises, Room, record
from frametk.data.voices import Voice, draw_weights
from frametk.errors import UserError
from frametk.frontend.augment import augment_features
from frametk.inference.frame_model import FrameModel, Signal
from frametk.scoring.verification import equal_error_rate
from frametk.settings import Speaker
from frametk.training.loop import Batch, Task

_ROOMS = 2000
_DEV_WINDOWS_PER_SPEAKER = 40
_DEV_SPEAKERS = 40
# Diarization scores stretches far shorter than an excerpt, so these must name the speaker too.
_SHORT_SECONDS = 0.4
_SHORT_WEIGHT = 0.3


class SpeakerTask(Task):
    """Each speed of each speaker is a class of its own, which multiplies the few people of a small corpus."""

    name = "speaker"
    metric = "eer"
    lower_is_better = True

    def __init__(
        self,
        model: FrameModel,
        train: Sequence[Voice],
        dev: Sequence[Voice],
        noises: Noises,
        settings: Speaker,
    ) -> None:
        self.model, self.voices, self.noises, self.settings = model, train, noises, settings
        self.rate = model.extractor.sample_rate
        self.speeds = settings.speeds or [1.0]
        self.head = nn.Linear(model.network.outputs, len(train) * len(self.speeds), bias=False)
        self.module = nn.ModuleDict({"network": model.network, "head": self.head})
        self.weights = draw_weights(train)
        rng = np.random.default_rng(0)
        responses = [
            Room.draw(rng, settings.acoustics, self.rate).response(rng, self.rate) for _ in range(_ROOMS)
        ]
        self.chunk_samples = round(settings.train.chunk_seconds * self.rate)
        self.rooms = [
            torch.fft.rfft(torch.from_numpy(response), self.chunk_samples) for response in responses
        ]
        self.dev_inputs, self.dev_speakers = self._dev_windows(rng, dev)

    def _dev_windows(self, rng: np.random.Generator, voices: Sequence[Voice]) -> tuple[Tensor, np.ndarray]:
        """Dev gets rooms and noise like training, since meetings have them."""
        size, inputs, speakers = self.chunk_samples, [], []
        if len(voices) < 2:
            raise UserError("The speaker model needs two speakers in dev who talk alone. Add dev data.")
        for number, voice in enumerate(voices[:_DEV_SPEAKERS]):
            count = np.clip(voice.total_samples // size, 2, _DEV_WINDOWS_PER_SPEAKER)
            for position in np.linspace(0, voice.total_samples, count, endpoint=False, dtype=int):
                inputs.append(self._inputs(self._in_a_room(rng, voice.read(position, size))))
                speakers.append(number)
        return torch.stack(inputs), np.array(speakers)

    def _inputs(self, samples: np.ndarray) -> Tensor:
        return self.model.inputs(Signal(samples, self.model.extractor))

    def _in_a_room(self, rng: np.random.Generator, speech: np.ndarray) -> np.ndarray:
        if rng.random() < self.settings.acoustics.reverb_probability:
            # The convolution is circular: the tail that wraps round stands in for that of earlier speech.
            spectrum = torch.fft.rfft(torch.from_numpy(speech)) * self.rooms[rng.integers(_ROOMS)]
            speech = torch.fft.irfft(spectrum, len(speech)).numpy()
        return record(rng, speech, rms(speech), self.noises, self.settings.acoustics)

    def batch(self, rng: np.random.Generator) -> Batch:
        settings, size = self.settings, self.settings.train.batch_size
        speakers = rng.choice(len(self.voices), size, p=self.weights)
        speeds = rng.integers(len(self.speeds), size=size)
        excerpts = [
            self.voices[v].excerpt(rng, self.chunk_samples, self.speeds[s])
            for v, s in zip(speakers, speeds, strict=True)
        ]
        excerpts = [excerpt / np.float32(rms(excerpt)) for excerpt in excerpts]

        # Some rows also hold the row before, more quietly; both speakers are then right, by their shares.
        other_gains = np.where(
            rng.random(size) < settings.overlap_probability, rng.uniform(amplitude(-12), 1, size), 0
        )
        mixes = [excerpts[row] + float(gain) * excerpts[row - 1] for row, gain in enumerate(other_gains)]
        inputs = torch.stack([self._inputs(self._in_a_room(rng, mix)) for mix in mixes])
        if not self.model.network.takes_waveform:
            lengths = np.full(size, inputs.shape[1])
            inputs = augment_features(rng, inputs, lengths, self.model.extractor, settings.augment)
        classes = speakers * len(self.speeds) + speeds
        return {
            "inputs": inputs,
            "classes": torch.from_numpy(np.stack([classes, np.roll(classes, 1)], axis=1)),
            "shares": torch.from_numpy(
                np.stack([np.ones(size), other_gains], axis=1) / (1 + other_gains[:, None])
            ).float(),
        }

    def _margin_loss(
        self, embeddings: Tensor, classes: Tensor, shares: Tensor, margin: float
    ) -> tuple[Tensor, Tensor]:
        """The loss, and the cosines of (rows, size) embeddings to all classes."""
        centres = functional.normalize(self.head.weight)
        cosines = functional.linear(functional.normalize(embeddings), centres).float()
        own = cosines.gather(1, classes)
        widened = (own.clamp(-0.999, 0.999).acos() + margin * shares).clamp(max=torch.pi).cos()
        logits = self.settings.scale * cosines.scatter_add(1, classes, widened - own)
        return -(logits.log_softmax(dim=1).gather(1, classes) * shares).sum(dim=1).mean(), cosines

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, float]]:
        frames = self.model.network(batch["inputs"]).float()
        classes, shares = batch["classes"], batch["shares"]
        whole_loss, cosines = self._margin_loss(frames.mean(dim=1), classes, shares, self.settings.margin)
        pieces = functional.avg_pool1d(
            frames.mT, min(self.model.grid.frames_in(_SHORT_SECONDS), frames.shape[1])
        ).mT
        classes_each, shares_each = (
            row.repeat_interleave(pieces.shape[1], dim=0) for row in (classes, shares)
        )
        short_loss, _ = self._margin_loss(pieces.flatten(0, 1), classes_each, shares_each, margin=0.0)
        accuracy = (cosines.argmax(dim=1) == classes[:, 0]).float().mean().item()
        return whole_loss + _SHORT_WEIGHT * short_loss, {"accuracy": accuracy}

    def evaluate(self) -> dict[str, float]:
        device = self.head.weight.device
        means = [
            self.model.network(chunk.to(device)).float().mean(dim=1) for chunk in self.dev_inputs.split(64)
        ]
        embeddings = functional.normalize(torch.cat(means)).cpu().numpy()
        first, second = np.triu_indices(len(embeddings), k=1)
        same_speaker = self.dev_speakers[first] == self.dev_speakers[second]
        return {"eer": 100 * equal_error_rate((embeddings @ embeddings.T)[first, second], same_speaker)}
