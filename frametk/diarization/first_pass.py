"""The first pass: a profile for each speaker, from clustering the speech in which one person talks alone."""

import itertools

import numpy as np

from frametk.diarization.clustering.base import Clusterer, Segments
from frametk.diarization.evidence import Evidence
from frametk.diarization.settings import FirstPass
from frametk.errors import UserError
from frametk.speaker.embedder import unit
from frametk.timeline import runs


class SoloSpeech:
    """A recording's segments of one voice, which can be clustered again and again while a threshold is tuned."""

    def __init__(self, evidence: Evidence, settings: FirstPass) -> None:
        self._evidence, self._settings, grid = evidence, settings, evidence.grid
        shortest, size = map(grid.frames_in, (settings.shortest_segment_seconds, settings.segment_seconds))
        stretches = [(a, b) for a, b in runs(evidence.one_voice) if b - a >= shortest]
        if not stretches:  # a very short or very crowded recording
            stretches = runs(evidence.voices[:, 0] > settings.faint_speech_above).tolist()
        edges = [np.linspace(a, b, max(1, round((b - a) / size)) + 1).astype(int) for a, b in stretches]
        spans = np.array([span for own in edges for span in itertools.pairwise(own)], int).reshape(-1, 2)
        pooled = [evidence.embeddings[first:stop].mean(axis=0) for first, stop in spans]
        self._means = np.reshape(pooled, (len(spans), len(evidence.whitener)))
        speech, overlap = evidence.voices[:, :2].sum(axis=0)
        self.segments = Segments(
            unit(self._means if settings.wccn else self._means @ np.linalg.inv(evidence.whitener)),
            spans[:, 0] * grid.step_seconds,
            (spans[:, 1] - spans[:, 0]) * grid.step_seconds,
            float(overlap / max(speech, 1e-9)),
        )

    def profiles(
        self, clusterer: Clusterer, threshold: float, min_speakers: int = 1, max_speakers: int | None = None
    ) -> np.ndarray:
        """(speakers, size) unit vectors."""
        if len(self.segments) < 2:
            return unit(self._means).astype(np.float32)
        labels = np.asarray(clusterer(self.segments, threshold, min_speakers, max_speakers))
        if labels.shape != (len(self.segments),) or labels.dtype.kind not in "iu" or labels.max() < 0:
            raise UserError(
                f"{type(clusterer).__name__} gave {labels.dtype} of shape {labels.shape} for {len(self.segments)} "
                "segments. A clusterer must give a whole number for each, and not only negative ones."
            )
        members = labels == np.unique(labels[labels >= 0])[:, None]
        profiles = unit((members * self.segments.seconds.astype(self._means.dtype)) @ self._means)
        return self._with_hidden_speakers(profiles, max_speakers or np.inf).astype(np.float32)

    def _with_hidden_speakers(self, profiles: np.ndarray, most: float) -> np.ndarray:
        """If more voices sound at once than were found, somebody never talks alone.

        Their profile is what the others' leave unexplained of those frames.
        """
        evidence, settings = self._evidence, self._settings
        heard = evidence.voices > settings.hidden_voice_above
        least = max(
            evidence.grid.frames_in(settings.hidden_least_seconds),
            settings.hidden_speech_share * heard[:, 0].sum(),
        )
        while (
            len(profiles) < min(most, heard.shape[1]) and (crowded := heard[:, len(profiles)]).sum() >= least
        ):
            mean = evidence.embeddings[crowded].mean(axis=0)
            profiles = np.vstack([profiles, unit(mean - np.linalg.lstsq(profiles.T, mean)[0] @ profiles)])
        return profiles
