import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import RATE, config_of
from untrained import CONVNET, bursts, pack_diarizer, pack_events

from frametk import UserError, load
from frametk.detection.decoding import Rule, Tracker
from frametk.detection.live_frames import LiveFrames
from frametk.frontend.signal import Signal
from frametk.timeline import FrameGrid

SINCNET = config_of("speaker").speaker.model | {"filters": 4, "channels": 4, "embedding_size": 3}
RECURRENT = CONVNET | {"lstm_size": 4}
KINDS = {
    "plain": {},
    "recurrent": {"spec": RECURRENT, "exclusive": False},
    "mfcc": {"spec": RECURRENT, "kind": "mfcc", "lfr_m": 4, "lfr_n": 3, "dither": 30.0},
    "sparse": {"lfr_m": 1, "lfr_n": 5},
    "centred": {"snip_edges": False},
    "waveform": {"spec": SINCNET},
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {kind: load(pack_events(tmp_path_factory.mktemp(kind), **more)) for kind, more in KINDS.items()}


@pytest.fixture(scope="module")
def meetings(tmp_path_factory):
    return load(pack_diarizer(tmp_path_factory.mktemp("meetings")))


def pieces(samples, longest, seed=0):
    cuts = np.cumsum(np.random.default_rng(seed).integers(longest + 1, size=3 * len(samples) // longest + 1))
    return np.split(samples, cuts[cuts < len(samples)])


def streamed(model, parts, rate=RATE):
    stream = model.stream(rate)
    return [event for part in parts for event in stream.accept(part)] + stream.finish()


def assert_same(found, expected):
    found = sorted(found)
    assert [event[:3] for event in found] == [event[:3] for event in expected]
    assert [event.confidence for event in found] == pytest.approx([e.confidence for e in expected], abs=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=12)
@given(
    samples=st.integers(0, 7 * RATE) | st.sampled_from([399, 400, 2 * RATE, 2 * RATE + 240, 3 * RATE + 240]),
    longest=st.sampled_from([300, 5000, 10**6]),
    window=st.sampled_from([0.33, 1.0, 2.0, 5.0]),
)
def test_a_stream_equals_the_whole_recording(models, kind, samples, longest, window):
    sound = bursts(7, seed=samples)[:samples]
    sound[RATE : RATE + 7000] = 0  # digital silence
    model = models[kind].adjusted(window_seconds=window, smoothing_seconds=0.2, merge_gap_seconds=0.1)
    expected = model.detect(sound, RATE)
    assert_same(streamed(model, pieces(sound, longest)), expected.events)
    live = LiveFrames(model.frame_model().classifier, level=False)
    frames = [live.accept(part.astype(np.float32) / 32768) for part in pieces(sound, longest, seed=1)]
    np.testing.assert_allclose(
        np.concatenate([*frames, live.finish()]), expected.frames.probabilities, atol=1e-4
    )


def test_a_network_without_padding_streams_too(tmp_path):
    packed = load(pack_diarizer(tmp_path, detector=config_of("demo", "osd/model=pretrained").osd.model))
    model, sound = packed.adjusted(window_seconds=0.5), bursts(1.7).astype(np.float32) / 32768
    classifier = model.frame_model().classifier
    live = LiveFrames(classifier, level=False)
    frames = np.concatenate([*map(live.accept, pieces(sound, 999)), live.finish()])
    model.frame_model().diarizer = None
    np.testing.assert_allclose(frames[:, :2], model.probabilities(sound, RATE).probabilities, atol=1e-6)


@given(st.lists(st.sampled_from([0.0, 0.6, 0.9]), max_size=40), st.integers(0, 3), st.integers(1, 9))
def test_a_tracker_finds_what_a_plain_loop_finds(values, gap, block):
    spans = []
    for frame in np.flatnonzero(values):
        if not spans or frame - spans[-1][1] > gap:
            spans.append([frame, None])
        spans[-1][1] = frame + 1
    expected = [(a, b, pytest.approx(np.mean(values[a:b]))) for a, b in spans if b - a >= 2]
    tracker = Tracker({"x": Rule(merge_gap_seconds=gap, min_duration_seconds=2)}, FrameGrid(1.0, 0.5))
    blocks = [np.array(values[first : first + block]) for first in range(0, len(values), block)]
    found = [event for each in blocks for event in tracker.accept({"x": (each, True)}, None)]
    found += tracker.accept({"x": (np.zeros(0), True)}, len(values))
    assert [(event.start, event.end, event.confidence) for event in found] == expected


@pytest.mark.parametrize(
    ("kind", "rate", "window", "smoothing", "gap"),
    [
        ("plain", RATE, 2.0, 0.0, 0.0),
        ("plain", RATE, 0.5, 0.3, 0.1),
        ("mfcc", RATE, 0.96, 0.0, 0.12),
        ("waveform", RATE, 1.0, 0.2, 0.0),
        ("plain", 8000, 0.5, 0.0, 0.0),
        ("plain", 96000, 0.5, 0.0, 0.0),
    ],
)
def test_no_event_comes_later_than_stated(models, kind, rate, window, smoothing, gap):
    model = models[kind].adjusted(window_seconds=window, smoothing_seconds=smoothing, merge_gap_seconds=gap)
    stream, sound, size = model.stream(rate), bursts(8, rate), rate // 400
    found, waits = [], []
    for first in range(0, len(sound), size):
        for event in stream.accept(sound[first : first + size]):
            found.append(event)
            waits.append(first / rate - event.end)  # it had not come with this much audio
    rest, stated = stream.finish(), stream.delay_seconds
    assert len(waits) > 4 and max(waits) < stated
    assert all(8 - event.end < stated for event in rest)
    assert_same(found + rest, model.detect(sound, rate).events)

    classifier, resampling = model.frame_model().classifier, 2048 / min(rate, RATE) * (rate != RATE)
    front_end = 0.025 + classifier.extractor.front_end.reach_samples / RATE
    assert stated <= window + smoothing / 2 + gap + classifier.grid.step_seconds / 2 + front_end + resampling
    assert stated - resampling <= max(waits) + 0.003


def test_an_endless_event_takes_no_more_memory(meetings, monkeypatch):
    monkeypatch.setattr("frametk.frontend.live_audio._REMEMBERED_LEVEL_FRAMES", 100)
    stream, sound = (
        meetings.adjusted(threshold=0, smoothing_seconds=1, window_seconds=10).stream(RATE),
        bursts(8),
    )
    sizes = []
    tracemalloc.start()
    for rounds in (5, 40):
        assert not [event for _ in range(rounds) for event in stream.accept(sound)]
        snapshot = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
        )
        sizes.append(sum(trace.size for trace in snapshot.traces))
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 5000 < sizes[0]  # a float for each frame would be 64,000 bytes
    assert [event[:2] for event in stream.finish()] == [(0, 360), (0, 360)]


def test_speech_is_levelled_by_what_has_been_heard(meetings):
    sound = np.tile(bursts(1.5), 5) / 32768  # at one level throughout, so that the gain soon settles
    short = sound[: round(1.9 * RATE)] / 20
    assert_same(streamed(meetings, pieces(short, 999)), meetings.detect(short, RATE).events)
    found = sorted(streamed(meetings, [sound]))
    assert_same(streamed(meetings, pieces(sound / 20, 999)), found)
    late, expected = (
        [e[:3] for e in events if e.start > 4] for events in (found, meetings.detect(sound, RATE).events)
    )
    assert len(set(late) & set(expected)) > 0.8 * len(expected) > 4


def test_a_stream_refuses_what_it_cannot_take(models):
    stream = models["plain"].stream(RATE)
    with pytest.raises(UserError, match="samples, channels"):
        stream.accept(np.zeros((2, 800)))
    assert stream.finish() == stream.finish() == []
    with pytest.raises(UserError, match="is finished"):
        stream.accept(np.zeros(800))


@pytest.mark.parametrize("longest", [3, 999, 10**6])
@pytest.mark.parametrize("signs", [(1, -1), (1, 1), (1, -1, -1, 1)])
def test_inverted_channels_do_not_cancel(models, signs, longest):
    sound = np.pad(bursts(3), (300, 0))[:, None] * np.array(signs, np.int16)
    expected = models["plain"].detect(sound[:, 0], RATE).events
    assert expected
    assert_same(streamed(models["plain"], [*pieces(sound[:2000], longest), sound[2000:]]), expected)


def test_the_caller_may_fill_one_buffer_again_and_again(models):
    sound, buffer = bursts(5).astype(np.float32) / 32768, np.empty(1000, np.float32)

    def refilled():
        for piece in sound.reshape(-1, len(buffer)):
            buffer[:] = piece
            yield buffer

    expected = models["plain"].detect(sound, RATE).events
    assert expected
    assert_same(streamed(models["plain"], refilled()), expected)


def test_a_front_end_that_is_not_levelled_is_not_levelled_live(tmp_path):
    classifier = load(pack_events(tmp_path, levelled=False)).frame_model().classifier
    sound, live = bursts(5).astype(np.float32) / 32768 / 20, LiveFrames(classifier, level=True)
    expected = classifier(Signal(sound, classifier.extractor, level=True))
    np.testing.assert_allclose(np.concatenate([live.accept(sound), live.finish()]), expected, atol=1e-4)
