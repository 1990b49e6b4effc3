"""Learning speaker embeddings, with AAM-softmax (additive angular margin) on augmented excerpts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.tensorboard import SummaryWriter

from frametk.audio import amplitude, rms
from frametk.audio.levels import levelled
from frametk.augment.features import augment_features
from frametk.augment.waveform import happens, record
from frametk.data.acoustics import Noises, Rooms, convolve
from frametk.data.corpus import Recording
from frametk.data.voices import Voice, draw_weights
from frametk.errors import UserError
from frametk.report.speaker_plots import filter_figures, findings
from frametk.scoring.verification import all_pairs, equal_error_rate
from frametk.speaker.embedder import NetworkEmbedder
from frametk.speaker.filters import inspect_filters
from frametk.speaker.lda import fit_discriminant
from frametk.speaker.same_channel import mean_eer, recorded_sessions, simulated_sessions
from frametk.speaker.settings import Speaker
from frametk.training.custom import build_criterion, try_criterion
from frametk.training.loop import Batch, Task

_ROOMS, _FEWEST_ROOMS = 2000, 100
_DISCRIMINANT_EXCERPTS, _FEWEST_EXCERPTS, _MOST_EXCERPTS = 3000, 3, 50  # in all, and of each speaker
_UNSEEN_DEV, _KNOWN_DEV = (40, 40), (200, 10)  # the most speakers, and the most windows of each
# Diarization scores stretches far shorter than an excerpt, so these must name the speaker too.
_SHORT_SECONDS = 0.4
_SHORT_WEIGHT = 0.3


class SpeakerSets(NamedTuple):
    train: Sequence[Voice]
    unseen: Sequence[Voice]  # dev: other people
    known: Sequence[Voice]  # dev: other utterances of the training speakers
    recordings: Sequence[Recording] = ()  # dev: labelled conversations


class SpeakerTask(Task):
    """Each speed of each speaker is a class of its own, which multiplies the few people of a small corpus."""

    name = "speaker"
    lower_is_better = True

    def __init__(
        self, model: NetworkEmbedder, voices: SpeakerSets, noises: Noises, rooms: Rooms, settings: Speaker
    ) -> None:
        self.model, self.voices, self.noises, self.settings = model, voices.train, noises, settings
        self.rate = model.extractor.sample_rate
        self.speeds = settings.speeds or [1.0]
        self.head = nn.Linear(model.size, len(self.voices) * len(self.speeds), bias=False)
        self.module = nn.ModuleDict({"network": model.network, "head": self.head})
        if settings.criterion:
            self.criterion = build_criterion(self.name, settings.criterion)
            try_criterion(self.name, self.criterion, self.head.out_features, softmax=True)
        self.weights = draw_weights(self.voices)
        self.chunk_samples = round(settings.train.chunk_seconds * self.rate)
        if self.chunk_samples < (shortest := model.shortest_samples):
            raise UserError(
                f"speaker.train.chunk_seconds must be at least {shortest / self.rate:g} for this network."
            )
        rng = np.random.default_rng(0)
        self.rooms = [
            fft.rfft(rooms.draw(rng, settings.acoustics).response(rng, self.rate), self.chunk_samples)
            for _ in range(min(_ROOMS, _FEWEST_ROOMS + settings.train.steps))
        ]
        self.unseen = self._dev_windows(rng, voices.unseen, *_UNSEEN_DEV) if len(voices.unseen) > 1 else None
        self.known = self._dev_windows(rng, voices.known, *_KNOWN_DEV) if voices.known else None
        if not self.unseen and not self.known:
            raise UserError(
                "The speaker model needs dev data: two other speakers who talk alone or, in the speaker recipe, "
                "five utterances of a training speaker. Add some."
            )
        self.sessions = self._dev_sessions(rng, voices, rooms)
        self.metric = "eer" if self.unseen else "chunk_error"
        self._heard = [
            voice.read(0, self.rate) for voice in (voices.unseen or voices.known)[: _UNSEEN_DEV[0]]
        ]

    @property
    def network(self) -> nn.Module:
        return self.model.network

    def _dev_windows(
        self, rng: np.random.Generator, voices: Sequence[Voice], most_speakers: int, most_windows: int
    ) -> tuple[Tensor, np.ndarray]:
        """Inputs and their speakers' names. Dev gets rooms and noise like training."""
        size, excerpts, speakers = self.chunk_samples, [], []
        for voice in voices[:: -(-len(voices) // most_speakers)]:
            count = np.clip(voice.total_samples // size, 2, most_windows)
            for position in np.linspace(0, voice.total_samples, count, endpoint=False, dtype=int):
                excerpts.append(self._in_a_room(rng, voice.read(position, size)))
                speakers.append(voice.speaker)
        return self._inputs(excerpts), np.array(speakers)

    def _dev_sessions(
        self, rng: np.random.Generator, voices: SpeakerSets, rooms: Rooms
    ) -> dict[str, list[tuple[Tensor, np.ndarray]]]:
        """By metric, the inputs and the speakers of each session."""
        acoustics = self.settings.acoustics

        def together(speech: np.ndarray) -> np.ndarray:
            if happens(rng, acoustics.reverb_probability):
                speech = convolve(speech, rooms.draw(rng, acoustics).response(rng, self.rate))
            return record(rng, speech, rms(speech), self.noises, acoustics, self.rate)

        sessions = {
            "eer_same_channel": simulated_sessions(rng, voices.unseen, together),
            "eer_within_recordings": recorded_sessions(voices.recordings, self.rate),
        }
        return {
            name: [(self.model.extractor.batch(each.pieces), each.speakers) for each in own]
            for name, own in sessions.items()
            if own and own[0].pieces.shape[1] >= self.model.shortest_samples
        }

    def _inputs(self, excerpts: Sequence[np.ndarray]) -> Tensor:
        return self.model.extractor.batch(np.stack(excerpts))

    def _in_a_room(self, rng: np.random.Generator, speech: np.ndarray) -> np.ndarray:
        if happens(rng, self.settings.acoustics.reverb_probability):
            # The convolution is circular: the tail that wraps round stands in for that of earlier speech.
            speech = fft.irfft(fft.rfft(speech) * self.rooms[rng.integers(len(self.rooms))], len(speech))
        return record(rng, speech, rms(speech), self.noises, self.settings.acoustics, self.rate)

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
        inputs = self._inputs([self._in_a_room(rng, mix) for mix in mixes])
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
        """AAM-softmax, and the cosines of (rows, size) embeddings to all classes."""
        centres = functional.normalize(self.head.weight)
        cosines = functional.linear(functional.normalize(embeddings), centres).float()
        own = cosines.gather(1, classes)
        widened = (own.clamp(-0.999, 0.999).acos() + margin * shares).clamp(max=torch.pi).cos()
        logits = self.settings.scale * cosines.scatter_add(1, classes, widened - own)
        if (
            self.criterion
        ):  # it takes one class a row, so a row with two voices gets one, drawn by their shares
            return self.criterion(logits, classes.gather(1, shares.multinomial(1))[:, 0]), cosines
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

    def _embed(self, inputs: Tensor) -> Tensor:
        means = [
            self.model.network(part.to(self.head.weight.device)).float().mean(dim=1)
            for part in inputs.split(64)
        ]
        return functional.normalize(torch.cat(means))

    def evaluate(self) -> dict[str, float]:
        metrics = {}
        if self.unseen:
            inputs, speakers = self.unseen
            trials = all_pairs(self._embed(inputs).cpu().numpy(), speakers)
            metrics["eer"] = 100 * equal_error_rate(trials.scores, trials.same_speaker)
        for name, sessions in self.sessions.items():
            metrics[name] = mean_eer((self._embed(inputs).cpu().numpy(), who) for inputs, who in sessions)
        if self.known:
            inputs, speakers = self.known
            natural = int(np.abs(np.subtract(self.speeds, 1)).argmin())
            centres = functional.normalize(self.head.weight[natural :: len(self.speeds)])
            guesses = (self._embed(inputs) @ centres.T).argmax(dim=1).tolist()
            metrics["chunk_error"] = 100 * float(
                np.mean(speakers != [self.voices[guess].speaker for guess in guesses])
            )
        return metrics

    @torch.no_grad()
    def refit_last_layer(self) -> None:
        """Replace it by LDA, unless it is frozen. The training excerpts are heard both clean and in a room."""
        network, layer = self.model.network, getattr(self.model.network, "head", None)
        if not isinstance(layer, nn.Linear) or not layer.weight.requires_grad:
            return
        rng, size = np.random.default_rng(0), self.chunk_samples
        excerpts = min(_DISCRIMINANT_EXCERPTS, sum(voice.total_samples for voice in self.voices) // size)
        voices = self.voices[:: -(-len(self.voices) * _FEWEST_EXCERPTS // _DISCRIMINANT_EXCERPTS)]
        frames: list[Tensor] = []
        hidden, speakers = [], []
        with layer.register_forward_pre_hook(lambda _, inputs: frames.append(inputs[0].flatten(0, -2))):
            for number, voice in enumerate(voices):
                count = int(np.clip(excerpts // len(voices), _FEWEST_EXCERPTS, _MOST_EXCERPTS))
                plain = [levelled(voice.excerpt(rng, size), self.rate) for _ in range(count)]
                heard = plain + [self._in_a_room(rng, samples) for samples in plain]
                network(self._inputs(heard).to(layer.weight.device))
                hidden.append(torch.cat(frames).unflatten(0, (len(heard), -1)).mean(dim=1))
                speakers += [number] * len(heard)
                frames.clear()
        fit_discriminant(layer, torch.cat(hidden), torch.tensor(speakers))

    def show(self, board: SummaryWriter, step: int) -> None:
        if filters := inspect_filters(self.model, self._heard):
            board.add_text("filters/findings", findings(filters), step)
            for name, figure in filter_figures(filters).items():
                board.add_figure(f"filters/{name}", figure, step, close=False)
