"""What happens to sound after the microphone: noise suppression, codecs and the loss of frequency bands."""

import numpy as np
import torch
from scipy import fft

from frametk.audio import amplitude, rms

_FRAME_SECONDS = 0.032
_COMPANDED_SHARE = 0.5  # of telephone lines; the others are digital from end to end


def _band(
    sound: np.ndarray, sample_rate: int, low_hertz: float, high_hertz: float, edge: float
) -> np.ndarray:
    """Above `high_hertz`, the level falls by 100 dB within that `edge`, a share of it."""
    size = fft.next_fast_len(len(sound), real=True)
    hertz = fft.rfftfreq(size, 1 / sample_rate).astype(np.float32)
    beyond = np.clip((hertz / high_hertz - 1) / edge, 0, 1)
    gains = np.exp(-11.5 * beyond**2) * hertz**3 / (hertz**3 + low_hertz**3)
    return fft.irfft(fft.rfft(sound, size) * gains, size)[: len(sound)]


def low_passed(rng: np.random.Generator, sound: np.ndarray, sample_rate: int) -> np.ndarray:
    """Resamplers and lossy codecs cut the treble, mostly just below the Nyquist frequency."""
    high_hertz = sample_rate / 2 * (0.97 - 0.4 * rng.random() ** 3)
    return _band(sound, sample_rate, 1.0, high_hertz, rng.uniform(0.03, 0.15))


def telephone(rng: np.random.Generator, sound: np.ndarray, sample_rate: int) -> np.ndarray:
    """A band of at most 4 kHz, perhaps through the mu-law companding of G.711, at 6 to 8 bits."""
    if rng.random() < _COMPANDED_SHARE:
        peak, steps = max(float(np.abs(sound).max()), 1e-9), 2 ** rng.uniform(5, 7) / float(np.log(256))
        codes = np.rint(np.log1p(np.abs(sound) * (255 / peak)) * steps)
        sound = np.sign(sound) * np.expm1(codes / steps) * (peak / 255)
    high_hertz = rng.uniform(3300, 3750)
    return _band(sound, sample_rate, 20 * 16 ** rng.random(), high_hertz, 4000 / high_hertz - 1)


def suppressed(rng: np.random.Generator, sound: np.ndarray, sound_rms: float, sample_rate: int) -> np.ndarray:
    """As phones and conferencing programs leave it: quiet bins are turned down, and pauses nearly muted."""
    size = 2 * round(_FRAME_SECONDS * sample_rate / 2)
    window = torch.hann_window(size).sqrt()
    samples = torch.as_tensor(sound / rms(sound), dtype=torch.float32)
    spectra = torch.stft(samples, size, size // 2, window=window, pad_mode="constant", return_complex=True)
    powers = torch.view_as_real(spectra).square().sum(dim=2) + 1e-12
    floors = powers[:, :: -(-powers.shape[1] // 200)].quantile(0.2, dim=1, keepdim=True) * rng.uniform(2, 20)
    least = amplitude(rng.uniform(-30, -10))
    # The gate stays open a little around each sound, as real ones do to spare the ends of words.
    reach = int(rng.integers(2, 12))
    loudest = torch.nn.functional.max_pool1d(powers.sum(dim=0)[None], 2 * reach + 1, 1, reach)
    opens_at = size**2 / 4 * (sound_rms / rms(sound) * amplitude(rng.uniform(-35, -15))) ** 2
    gains = (powers / (powers + floors)).clamp(min=least) * (loudest / (loudest + opens_at)).clamp(min=least)
    return torch.istft(spectra * gains, size, size // 2, window=window, length=len(sound)).numpy() * rms(
        sound
    )
