"""Fetching and unpacking a corpus's archives."""

import tarfile
import zlib
from pathlib import Path

import pooch

from frametk.errors import UserError


def fetch_and_unpack(url: str, downloads: Path, into: Path) -> None:
    """Archives stay in `downloads`, where one that was fetched by hand is found too."""
    name = url.rsplit("/", 1)[-1]
    by_hand = f"Fetch {url} by hand into {downloads} and run again, or give corpus.dir=<an unpacked copy>."
    pooch.get_logger().setLevel("WARNING")
    try:
        archive = pooch.retrieve(url, known_hash=None, fname=name, path=downloads, progressbar=True)
    except OSError as error:  # requests' errors are among these
        raise UserError(f"The download failed ({error}). {by_hand}") from error
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(into, filter="data")
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise UserError(f"{archive} cannot be unpacked ({error}). Delete it. {by_hand}") from error
