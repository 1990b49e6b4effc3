"""What a file's bytes say before any decoding: its format, whether it is whole, and whether it is several joined.

Both decoding libraries read a file that is cut short without a word, and often only the first of joined files.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from frametk.audio.refusals import cut_short, unreadable

HEAD_BYTES = 64  # which tell a file's format
_SLACK_BYTES = 64  # some writers count a header twice
_STREAMED_SIZES = (range(0x7F000000, 0x80001000), range(0xFF000000, 1 << 32), range(2**63 - 256, 2**64))
_MOST_HEADER_BYTES = 1 << 14  # a larger file without samples is damaged, not empty
_SEARCH_BYTES = 1 << 16
_MOST_CHUNKS = 100_000
_LONGEST_OGG_PAGE = 65307
_OGG_START = b"OggS\0\x02" + bytes(8)  # a stream's first page
_FLAC_STARTS = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


class Part(NamedTuple):
    """One of the files that were joined or, as a rule, the whole."""

    start: int
    end: int
    for_libsndfile: bool = False
    stated_samples: int = 0  # the least that decoding must give, where the size in bytes cannot tell
    is_unfinished: bool = False  # its recorder never wrote how long it had become

    def require_samples(self, samples: int, channels: int, path: Path) -> None:
        if not samples and self.end - self.start > _MOST_HEADER_BYTES:
            raise unreadable(path, "no sound can be decoded")
        # Some SPHERE corpora state the samples of all channels together.
        if samples < self.stated_samples != samples * channels:
            raise cut_short(path)


class Bytes(io.RawIOBase):
    """A range of a file, as a file without a name. So only its content can decide how a library reads it."""

    def __init__(self, path: Path, start: int = 0, end: int | None = None) -> None:
        self.path, self._start, self._place = path, start, 0
        self._file = path.open("rb", buffering=0)
        self.size = (self._file.seek(0, io.SEEK_END) if end is None else end) - start

    def at(self, place: int, count: int) -> bytes:
        if not 0 <= place < self.size:
            return b""
        self._file.seek(self._start + place)
        return self._file.read(min(count, self.size - place))

    def readinto(self, buffer: Any) -> int:
        data = self.at(self._place, len(buffer))
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self.size)[whence]
        return self._place

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if hasattr(self, "_file"):  # also called after a failure to open
            self._file.close()
        super().close()


def is_streamed_size(size: int) -> bool:
    """A program that writes to a pipe states the most that it can, since it cannot come back to correct it."""
    return any(size in sizes for sizes in _STREAMED_SIZES)


def _require(file: Bytes, start: int, size: int) -> None:
    if start + size > file.size + _SLACK_BYTES and not is_streamed_size(size):
        raise cut_short(file.path)


def _end(file: Bytes, start: int, first: int, size: int) -> int:
    """Of the part at `start`, whose content is said to be `size` bytes from `first`. Another may follow it."""
    _require(file, first, size)
    return first + size if size and file.at(first + size, 4) == file.at(start, 4) else file.size


def _search(file: Bytes, start: int, pattern: re.Pattern[bytes]) -> Iterator[int]:
    for first in range(start, file.size, _SEARCH_BYTES):
        found = pattern.finditer(file.at(first, _SEARCH_BYTES + len(_OGG_START)))
        yield from (first + match.start() for match in found if match.start() < _SEARCH_BYTES)


def _chunk(
    file: Bytes, place: int, name: bytes, layout: str, align: int, counted: int = 0
) -> tuple[int, int] | None:
    """Where the named chunk's content starts, and its size. A stated size includes `counted` bytes of header."""
    length = struct.calcsize(layout)
    for _ in range(_MOST_CHUNKS):
        if len(header := file.at(place, length)) < length:
            break
        found, size = struct.unpack(layout, header)
        place, size = place + length, max(size - counted, 0)
        if found.startswith(name):
            return place, size
        place += size + -size % align
    return None


def _riff(file: Bytes, start: int) -> Part:
    """WAV, RF64, AIFF and AVI."""
    kind, form = struct.unpack("4s4x4s", file.at(start, 12))
    layout = ">4sI" if kind in (b"RIFX", b"FORM") else "<4sI"
    outer_size = struct.unpack(layout, file.at(start, 8))[1]
    end = start + 8 + outer_size
    data = _chunk(file, start + 12, b"SSND" if kind == b"FORM" else b"data", layout, 2)
    if data and file.at(start + 12, 4) == b"ds64":
        data = data[0], int.from_bytes(file.at(start + 28, 8), "little")
    _require(file, *(data or (start + 8, outer_size)))
    if form == b"AVI ":  # past 1 GiB, more RIFF chunks follow
        while file.at(end, 4) == b"RIFF":
            _require(file, end + 8, size := int.from_bytes(file.at(end + 4, 4), "little"))
            end += 8 + size
        return Part(start, file.size)
    if following := re.match(rb"\0?(RIFF....WAVE|FORM....AIF)", file.at(end, 13), re.DOTALL):
        return Part(start, end + following.start(1), True)
    is_unfinished = bool(form == b"WAVE" and data and not data[1] and data[0] < file.size != end)
    return Part(start, file.size, not is_unfinished, is_unfinished=is_unfinished)


def _w64(file: Bytes, start: int) -> Part:
    first, size = _chunk(file, start + 40, b"data", "<16sQ", 8, counted=24) or (file.size, file.size)
    return Part(start, _end(file, start, first, size + -size % 8), True)


def _caf(file: Bytes, start: int) -> Part:
    data = _chunk(file, start + 8, b"data", ">4sQ", 1) or (file.size, file.size)
    return Part(start, _end(file, start, *data), True)


def _au(file: Bytes, start: int) -> Part:
    offset, size = struct.unpack(">4xII", file.at(start, 12))
    return Part(start, _end(file, start, start + offset, size), True)


def _sphere(file: Bytes, start: int) -> Part:
    header = file.at(start, 4096).partition(b"end_head")[0]
    count = re.search(rb"sample_count -i (\d{1,18})", header)
    end = next(_search(file, start + 1, re.compile(b"NIST_1A\n  ")), file.size)
    return Part(start, end, b"embedded-" not in header, int(count[1]) if count else 0)


def _flac(file: Bytes, start: int) -> Part:
    return Part(start, next(_search(file, start + 1, _FLAC_STARTS), file.size), True)


def _ogg_page_bytes(page: bytes) -> int:
    """From its header, whose 27th byte counts the sizes that follow."""
    sizes = sum(page[26:27])
    return 27 + sizes + sum(page[27 : 27 + sizes])


def _ogg(file: Bytes, start: int) -> Part:
    """Streams that play together, as in a video, have their first pages in a row. A later one starts a new file."""
    place, streams = start, 0
    while (page := file.at(place, 282)).startswith(_OGG_START):
        place, streams = place + _ogg_page_bytes(page), streams + 1
    end = next(_search(file, place, re.compile(re.escape(_OGG_START))), file.size)
    tail = file.at(first := max(start, end - _LONGEST_OGG_PAGE), end - first)
    if len(last := tail[tail.rfind(b"OggS\0") :]) < _ogg_page_bytes(last):
        raise cut_short(file.path)
    return Part(start, end, streams == 1)


def _mp4(file: Bytes, start: int) -> Part:
    place, has_index, has_movie = start, False, False
    for _ in range(_MOST_CHUNKS):
        size, name, long_size = struct.unpack(">I4sQ", file.at(place, 16).ljust(16, b"\0"))
        size, has_index = long_size if size == 1 else size, has_index or name == b"sidx"
        if name == b"moof" and not has_index:  # such fragments are a stream, of no stated length
            return Part(start, file.size, is_unfinished=True)
        if size < 8:
            break
        if name == b"ftyp" and has_movie:
            return Part(start, place)
        has_movie |= name == b"moov"
        if name in (b"mdat", b"moov", b"moof") and place + size > file.size:
            raise cut_short(file.path)
        place += size
    return Part(start, file.size)


def _matroska(file: Bytes, start: int) -> Part:
    """The segment's size has as many bytes as its first one has leading zeros, and one more. All ones is unknown."""
    if segment := re.search(rb"\x18\x53\x80\x67([^\0].{7})", file.at(start, 256), re.DOTALL):
        length = 9 - segment[1][0].bit_length()
        unknown = (1 << 7 * length) - 1
        if (size := int.from_bytes(segment[1][:length]) & unknown) != unknown:
            return Part(start, _end(file, start, start + segment.start(1) + length, size))
    return Part(start, file.size)


def _asf(file: Bytes, start: int) -> Part:
    """WMA and WMV."""
    if properties := _chunk(file, start + 30, _ASF_PROPERTIES, "<16sQ", 1, counted=24):
        size, flags = struct.unpack("<16xQ40xI", file.at(properties[0], 68))
        if not flags & 1:  # which marks a broadcast
            return Part(start, _end(file, start, start, size))
    return Part(start, file.size)


def _flv(file: Bytes, start: int) -> Part:
    size = re.search(rb"filesize\0(.{8})", file.at(start, 4096), re.DOTALL)
    if size and struct.unpack(">d", size[1])[0] > file.size - start + _SLACK_BYTES:
        raise cut_short(file.path)
    return Part(start, file.size)


_XING = re.compile(
    rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{11,36}?(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{8})", re.DOTALL
)


def _mp3(file: Bytes, start: int) -> Part:
    """One whose first frame is a Xing tag, which counts its frames and bytes."""
    tag = _XING.match(head := file.at(start, HEAD_BYTES))
    assert tag
    frames, size = struct.unpack(">II", tag[1])
    end = start + size + 128 * (file.at(start + size, 3) == b"TAG")
    following = file.at(after := _after_id3(file, end), HEAD_BYTES)
    is_joined = size and (
        _XING.match(following) or (after > end and (following[:1] == b"\xff" or after > file.size))
    )
    # Up to four of the frames are the encoder's delay and padding.
    samples = (frames - 4) * (1152 if head[1] & 0x08 else 576)
    return Part(start, end if is_joined else file.size, False, samples)


_FORMATS: dict[bytes, Callable[[Bytes, int], Part]] = {
    rb"RIF[FX]|RF64|BW64|FORM": _riff,
    rb"riff": _w64,
    rb"caff": _caf,
    rb"\.snd": _au,
    rb"NIST_1A": _sphere,
    rb"fLaC": _flac,
    rb"OggS": _ogg,
    rb"....(?:ftyp|moov|mdat|wide|free)": _mp4,
    rb"\x1a\x45\xdf\xa3": _matroska,
    rb"\x30\x26\xb2\x75": _asf,
    rb"FLV\x01": _flv,
    _XING.pattern: _mp3,
    rb"dns\.|\x64\xa3.\0|\0.\xa3\x64|Creative Voice| paf|fap |PVF1|2BIT|MATLAB 5": (
        lambda file, start: Part(start, file.size, True)
    ),
}


def has_signature(head: bytes) -> bool:
    """Whether a file's first `HEAD_BYTES` show a known format, as raw samples do not."""
    return any(re.match(magic, head, re.DOTALL) for magic in (*_FORMATS, rb"ID3[\x02-\x04]\0"))


def _after_id3(file: Bytes, place: int) -> int:
    while len(tag := file.at(place, 10)) == 10 and tag.startswith(b"ID3"):
        place += 10 + sum(byte << 7 * power for power, byte in enumerate(reversed(tag[6:])))
    return place


def parts_of(path: Path) -> list[Part]:
    """Refuses a file that has fewer bytes than it states."""
    parts: list[Part] = []
    with Bytes(path) as file:
        while not parts or parts[-1].end < file.size:
            head = file.at(start := _after_id3(file, parts[-1].end if parts else 0), HEAD_BYTES)
            if start > file.size:
                raise cut_short(file.path)
            survey = next((own for magic, own in _FORMATS.items() if re.match(magic, head, re.DOTALL)), None)
            try:
                parts.append(survey(file, start) if survey else Part(start, file.size))
            except struct.error:  # it ends within a header
                raise cut_short(path) from None
    return parts
