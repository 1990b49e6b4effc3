"""Finding inverted channels. A miswired cable inverts one of them, and the plain mean is then silence."""

from collections.abc import Iterable

import numpy as np

_OPPOSED = 0.5  # the share of two channels' power that their sum loses, beyond which one counts as inverted
_ONE_SOURCE = 0.75  # the share of the power in the first principal component
_QUIET_POWER = 1e-5  # -50 dBFS


class Polarity:
    """Gathers evidence on which channels are inverted, from (samples, channels) excerpts of a recording."""

    def __init__(self, channels: int) -> None:
        self._covariance = np.zeros((channels, channels))
        self.heard_sound = False

    def listen(self, excerpts: Iterable[np.ndarray], enough_samples: float = np.inf) -> None:
        """Stops after enough of what tells: excerpts with one loud source, unlike silence or diffuse noise."""
        for excerpt in excerpts:
            if not len(excerpt) or not np.isfinite(excerpt).all():
                continue
            samples = excerpt.astype(float)
            sums = np.ones(len(samples)) @ samples
            self._covariance += (covariance := samples.T @ samples - np.outer(sums, sums) / len(samples))
            if (energy := covariance.trace()) > _QUIET_POWER * excerpt.size:
                self.heard_sound = True
                enough_samples -= len(excerpt) * (np.linalg.eigvalsh(covariance)[-1] > _ONE_SOURCE * energy)
                if enough_samples <= 0:
                    return

    def signs(self) -> np.ndarray:
        """(channels,) of 1, or -1 where inverted. Each follows the earlier channel most like it."""
        energies = self._covariance.diagonal()
        likeness = 2 * self._covariance / (energies + energies[:, None] + 1e-30)
        signs = np.ones(len(energies), np.float32)
        for channel in range(1, len(signs)):
            nearest = np.abs(likeness[channel, :channel]).argmax()
            if abs(likeness[channel, nearest]) > _OPPOSED:
                signs[channel] = signs[nearest] * np.sign(likeness[channel, nearest])
        return signs
