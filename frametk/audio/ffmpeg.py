"""Decoding compressed audio and the sound of videos with PyAV, which holds FFmpeg's libraries."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition

from frametk.audio.containers import Bytes, Part
from frametk.audio.refusals import check_layout, unreadable
from frametk.errors import UserError

# No playlist or script is among these formats and no protocol is allowed, so a file cannot make FFmpeg open another.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,tta,w64,wav,wv",
    "protocol_whitelist": "none",
}
_STATE_THEIR_SAMPLES = ("ape", "flac", "tta", "wv")
_WITHOUT_TIMESTAMPS = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mp3")  # FFmpeg makes some up
_BLOCK_SAMPLES = 1 << 17
_MOST_BAD_PACKETS = 10  # in a row, or in each thousand
_JITTER_SECONDS = 0.1  # a timestamp that is early or late by less is no gap
_REWIND_SECONDS = 1.0  # a clock that goes back by more has started again
_INDEX_SLACK_SECONDS = 0.5
# A broadcast's clock is reset between programmes. FFmpeg's own player draws the line here too.
_BROADCASTS, _CLOCK_RESET_SECONDS = ("mpeg", "mpegts"), 10.0
# All gaps together may last an hour, and ten times the sound before them.
_GAP_SECONDS, _GAP_PER_SOUND = 3600.0, 10


class _Frame(NamedTuple):
    time: float | None
    rate: int
    samples: np.ndarray  # (samples, channels), of the codec's type
    lost: int  # the packets before it that could not be decoded

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


def _as_float(samples: np.ndarray) -> np.ndarray:
    floats = np.ascontiguousarray(samples, np.float32)
    if samples.dtype.kind == "f":
        return floats
    return floats / 2 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")


def _gathered(frames: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
    """Frames last some milliseconds, and later steps are faster on long blocks."""
    held: list[np.ndarray] = []
    layout, size = (0, 0, np.dtype(float)), 0
    for rate, samples in frames:
        own = rate, samples.shape[1], samples.dtype
        if held and (own != layout or size >= _BLOCK_SAMPLES):
            yield layout[0], _as_float(np.concatenate(held))
            held, size = [], 0
        held.append(samples)
        layout, size = own, size + samples.size
    if held:
        yield layout[0], _as_float(np.concatenate(held))


def _silence(seconds: float, like: _Frame) -> Iterator[tuple[int, np.ndarray]]:
    count, channels = round(seconds * like.rate), like.samples.shape[1]
    for first in range(0, count, most := _BLOCK_SAMPLES // channels):
        yield like.rate, np.zeros((min(most, count - first), channels), np.float32)


def _lead(frame: _Frame, following: _Frame | None, clock: float) -> float:
    """The seconds by which a frame is later than `clock`. One stray timestamp is no jump: the next must agree."""
    if frame.time is None or not following or following.time is None:
        return frame.lost * frame.seconds
    return min(frame.time - clock, following.time - clock - frame.seconds, key=abs)


def _missed_pre_skip(stream: av.AudioStream, first: av.Packet) -> int:
    """FFmpeg 5 wrote too short a delay around Opus that was made from under 48 kHz. Opus's own header is right."""
    header = stream.codec_context.extradata or b""
    if not (header.startswith(b"OpusHead") and first.has_sidedata("skip_samples")):
        return 0
    skipped = bytes(first.get_sidedata("skip_samples"))[:4]
    return max(int.from_bytes(header[10:12], "little") - int.from_bytes(skipped, "little"), 0)


class FfmpegDecoder:
    samples = None  # known only after decoding

    def __init__(self, path: Path, part: Part) -> None:
        self._path, self._part = path, part
        with self._opened() as (container, stream):
            self.format = container.format.name
            self.sample_rate, self.channels = stream.codec_context.sample_rate, stream.codec_context.channels

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        try:
            with Bytes(self._path, self._part.start, self._part.end) as file:
                is_open_ended_wav = self._part.is_unfinished and file.at(8, 4) == b"WAVE"
                options = _OPTIONS | ({"ignore_length": "1"} if is_open_ended_wav else {})
                with av.open(file, "r", container_options=options) as container:
                    yield container, self._track(container)
        except av.FFmpegError as error:
            is_unknown = isinstance(error, av.InvalidDataError | av.ArgumentError | av.EOFError)
            reason = "its content is not valid audio or video" if is_unknown else str(error.strerror)
            raise unreadable(self._path, reason) from error

    def _track(self, container: InputContainer) -> av.AudioStream:
        """The one that a player takes: the first that is marked as the default, or else the first."""
        if not container.streams.audio:
            raise UserError(
                f"{self._path} has no sound track. Leave it out, or give the file that has its sound."
            )
        decodable = (own for own in container.streams.audio if own.codec_context)
        tracks = [own for own in decodable if own.codec_context.sample_rate and own.codec_context.channels]
        if not tracks:
            is_sphere = container.format.name == "nistsphere"
            raise unreadable(
                self._path, "sph2pipe decodes this coding" if is_sphere else "no sound can be decoded"
            )
        track = max(tracks, key=lambda own: Disposition.default in own.disposition)
        for other in container.streams:
            if other.index != track.index:
                other.discard = Discard.all
        return track

    def _stated_end(self, stream: av.AudioStream) -> float:
        """In seconds, or 0. MP4 states the exact length, short of the encoder's padding."""
        ticks = (stream.start_time or 0) + (stream.duration or 0)
        return ticks * float(stream.time_base or 0) if self.format.startswith("mov") else 0.0

    def _packets(self, container: InputContainer, stream: av.AudioStream) -> Iterator[av.Packet]:
        """At a damaged entry of an MP4's index, FFmpeg stops without a word."""
        ticks = 0
        for packet in container.demux(stream):
            yield packet
            if not packet.size and packet.dts is None:  # the end. Past it, PyAV fails if a track began midway
                break
            ticks = max(ticks, (packet.pts or 0) + (packet.duration or 0))
        reached, end = ticks * float(stream.time_base or 0), self._stated_end(stream)
        if end - reached > _INDEX_SLACK_SECONDS and not self._part.is_unfinished:
            raise unreadable(
                self._path, f"its index leads to {reached:,.1f} s of the {end:,.1f} s that it states"
            )

    def _decoded(self, container: InputContainer, stream: av.AudioStream) -> Iterator[_Frame]:
        """A few bad packets are passed over, as players do. The tag between two joined MP3 files is one."""
        good = bad = in_a_row = 0
        for packet in self._packets(container, stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                bad, in_a_row = bad + 1, in_a_row + 1
                if in_a_row > _MOST_BAD_PACKETS:
                    break
                continue
            for frame in frames:
                samples = frame.to_ndarray()
                samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
                check_layout(self._path, frame.sample_rate, samples.shape[1])
                time = None if self.format in _WITHOUT_TIMESTAMPS else frame.time
                if not good:
                    samples = samples[_missed_pre_skip(stream, packet) :]
                yield _Frame(time, frame.sample_rate, samples, in_a_row)
                good, in_a_row = good + 1, 0
        if in_a_row > _MOST_BAD_PACKETS or bad > min(good, _MOST_BAD_PACKETS * max(1, good / 1000)):
            raise unreadable(self._path, "too much of its sound cannot be decoded")

    def _timed(self, container: InputContainer, stream: av.AudioStream) -> Iterator[tuple[int, np.ndarray]]:
        """The frames, with silence where a player has none to play. Time 0 is where the first track starts."""
        start, end = (stream.start_time or 0) * float(stream.time_base or 0), self._stated_end(stream)
        late = 0.0 if container.start_time is None else start - container.start_time / av.time_base
        clock = start  # the timestamp that the next frame should have
        sound = gaps = 0.0
        for frame, following in pairwise(chain(self._decoded(container, stream), [None])):
            assert frame
            lead, gap = _lead(frame, following, clock), 0.0
            if not sound:  # a decoder may need the first packets to warm up
                gap, clock = late + max(lead, 0.0) if late > 0 or frame.lost else 0.0, clock + lead
            elif lead > (0 if frame.lost else _JITTER_SECONDS):
                is_reset = lead > _CLOCK_RESET_SECONDS and self.format in _BROADCASTS
                gap, clock = 0.0 if is_reset else lead, clock + lead
            elif lead < -_REWIND_SECONDS:
                clock += lead
            if gap:
                if (gaps := gaps + gap) > _GAP_SECONDS + _GAP_PER_SOUND * sound:
                    raise unreadable(
                        self._path, f"its timestamps jump by {gap:,.0f} s after {sound:,.0f} s of sound"
                    )
                yield from _silence(gap, frame)
            is_padded = not following and 0 < end - clock < frame.seconds
            yield frame.rate, frame.samples[: round((end - clock) * frame.rate) if is_padded else None]
            clock, sound = clock + frame.seconds, sound + frame.seconds

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each with its rate, which may change midway, as may the channels."""
        with self._opened() as (container, stream):
            part, count = self._part, 0
            if self.format in _STATE_THEIR_SAMPLES:
                part = part._replace(stated_samples=stream.duration or 0)
            for rate, block in _gathered(self._timed(container, stream)):
                count += len(block)
                yield rate, block
            part.require_samples(count, self.channels, self._path)
