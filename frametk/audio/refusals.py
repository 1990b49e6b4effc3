"""The limits on audio, and the messages for files that cannot be read."""

from pathlib import Path

from frametk.errors import UserError
from frametk.files import remedy

LOWEST_RATE, HIGHEST_RATE, MOST_CHANNELS = 1000, 1_000_000, 256


def check_layout(name: object, sample_rate: int, channels: int) -> None:
    if not LOWEST_RATE <= sample_rate <= HIGHEST_RATE or not 0 < channels <= MOST_CHANNELS:
        raise UserError(
            f"{name} claims {channels} channel(s) at {sample_rate} Hz. Give audio of at most "
            f"{MOST_CHANNELS} channels at {LOWEST_RATE} to {HIGHEST_RATE} Hz."
        )


def cut_short(path: Path) -> UserError:
    return UserError(
        f"{path} is cut short: it ends before its header says. {remedy(path, 'Copy or export it again.')}"
    )


def unreadable(path: Path, reason: str) -> UserError:
    advice = remedy(path, "If it is not damaged, cut short or copy-protected (DRM), convert it to WAV.")
    return UserError(f"{path} cannot be read as audio ({reason}). {advice}")
