"""Fetching and unpacking a corpus. What is fetched stays in `downloads`, where a copy put by hand serves too."""

import gzip
import lzma
import posixpath
import shutil
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from frametk.errors import UserError
from frametk.files import OUTPUT_MARKER, file_digest
from frametk.progress import say, track

_MEGABYTE = 1 << 20
_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 10, 60  # to connect, and between bytes
# After 0, 1, 2 and 4 s. A machine without a network should hear so at once, so connecting is only tried twice.
_RETRY = Retry(
    4,
    connect=1,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    respect_retry_after_header=False,
)
_FRUITLESS_TRANSFERS = 3  # in a row. Retry does not see a body that stops short
_PARTIAL_CONTENT, _RANGE_NOT_SATISFIABLE = 206, 416
_LONGEST_LINK_BYTES = 4096
# RuntimeError is for a zip file's encryption or compression method, and KeyError for a tar file's link to nothing.
_ARCHIVE_ERRORS = (
    *(tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, KeyError, ValueError),
)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _continue(session: requests.Session, url: str, partial: Path, version: Path) -> None:
    """Add what `partial` lacks. `version` holds the server's tag, so that two versions are never joined."""
    headers = {"Accept-Encoding": "identity"}
    if have := _size(partial):
        headers["Range"] = f"bytes={have}-"
        if _size(version):
            headers["If-Range"] = version.read_text()
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if have and response.status_code == _RANGE_NOT_SATISFIABLE:
            partial.unlink()
            return _continue(session, url, partial, version)
        response.raise_for_status()
        if "text/html" in response.headers.get("Content-Type", ""):
            raise requests.RequestException("the server sent a web page, perhaps one to log in on")
        have = have if response.status_code == _PARTIAL_CONTENT else 0
        length = int(response.headers.get("Content-Length", 0))
        say(
            f"  {'Resuming' if have else 'Fetching'} {url}"
            + (f" ({length / _MEGABYTE:.1f} MB)" if length else "")
        )
        with partial.open("ab" if have else "wb") as file:
            tag = response.headers.get("ETag", "W/")  # a weak tag is not allowed in If-Range
            version.write_text(response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag)
            chunks = response.iter_content(_CHUNK_BYTES)  # raises if the body stops short
            total, done = (have + length) // _CHUNK_BYTES + 1, have // _CHUNK_BYTES
            file.writelines(track(chunks, "Downloading", total, done))


def _transfer(url: str, partial: Path, version: Path) -> None:
    with requests.Session() as session:
        session.mount(url.partition("//")[0] + "//", HTTPAdapter(max_retries=_RETRY))
        most, fruitless = _size(partial), 0
        while True:
            try:
                return _continue(session, url, partial, version)
            except requests.RequestException as error:
                fruitless, most = (fruitless + 1) * (_size(partial) <= most), max(most, _size(partial))
                may_pass = not fruitless or isinstance(error, requests.exceptions.ChunkedEncodingError)
                if not may_pass or fruitless == _FRUITLESS_TRANSFERS:
                    raise


def _matches(path: Path, sha256: str | None) -> bool:
    return not sha256 or file_digest(path) == sha256.lower()


def fetch(url: str, downloads: Path, name: str | None = None, sha256: str | None = None) -> Path:
    """The file `name` below `downloads`. A broken transfer carries on, at once and in the next run."""
    target = downloads / (name or url.rsplit("/", 1)[-1])
    if target.is_file():
        if not _matches(target, sha256):
            raise UserError(f"{target} does not have the SHA-256 {sha256}. Delete it and run again.")
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    (downloads / OUTPUT_MARKER).touch()
    partial, version, lock = (
        target.with_name(f".{target.name}.{end}") for end in ("partial", "version", "lock")
    )
    with FileLock(lock):
        if target.is_file():  # another process has fetched it
            return target
        try:
            _transfer(url, partial, version)
            if not _matches(partial, sha256):
                partial.unlink()
                raise requests.RequestException(f"what came does not have the SHA-256 {sha256}")
        except requests.RequestException as error:
            raise UserError(
                f"The download failed ({error}). Run again to carry on from here, or fetch {url} by hand "
                f"and save it as {target}, or give an unpacked copy in corpus.dir (or "
                "corpus.references, corpus.noise_dir or corpus.rir_dir, for those)."
            ) from error
        partial.replace(target)
        version.unlink(missing_ok=True)
    return target


def _require_inside(name: str, link: str = "") -> None:
    """The libraries would put some such members elsewhere without a word, and the corpus would be incomplete."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
    if name.startswith("/") or ".." in name.split("/") or target.split("/")[0] in ("", ".."):
        raise ValueError(f"'{name}' leads out of the archive's folder")


def _inside_only(member: tarfile.TarInfo, into: str) -> tarfile.TarInfo:
    _require_inside(member.name, member.linkname if member.issym() else "")
    return tarfile.data_filter(member, into)


def _unzip(archive: Path, into: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            link = b""
            if stat.S_ISLNK(member.external_attr >> 16):
                with zipped.open(member) as file:
                    link = file.read(_LONGEST_LINK_BYTES)
            _require_inside(member.filename, link.decode())
        zipped.extractall(into)


def fetch_and_unpack(
    url: str, downloads: Path, into: Path, name: str | None = None, sha256: str | None = None
) -> None:
    archive = fetch(url, downloads, name, sha256)
    say(f"  Unpacking {archive.name}")
    try:
        if archive.suffix.lower() == ".zip":
            _unzip(archive, into)
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(into, filter=_inside_only)
    except _ARCHIVE_ERRORS as error:
        raise UserError(
            f"{archive} cannot be unpacked ({error}). Delete it and run again, or fetch {url} by hand in its place."
        ) from error


def unpacked(url: str, downloads: Path, name: str | None = None, sha256: str | None = None) -> Path:
    """An archive's contents, unpacked once beside it, for what every experiment shares."""
    archive = name or url.rsplit("/", 1)[-1]
    folder = downloads / f"{archive}.unpacked"
    if not folder.is_dir():
        downloads.mkdir(parents=True, exist_ok=True)
        with FileLock(downloads / f".{folder.name}.lock"):
            if not folder.is_dir():
                draft = downloads / f".{folder.name}"
                shutil.rmtree(draft, ignore_errors=True)
                fetch_and_unpack(url, downloads, draft, archive, sha256)
                draft.rename(folder)
    return folder
