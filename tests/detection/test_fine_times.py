import json

import pytest
import soundfile
from support import RATE
from untrained import bursts, pack_events

from frametk import load


@pytest.mark.parametrize(("shift_seconds", "digits"), [(0.000125, 6), (0.01, 3)])
def test_json_keeps_the_times_of_events_shorter_than_a_millisecond(tmp_path, frametk, shift_seconds, digits):
    model = pack_events(
        tmp_path / "model", frame_shift_seconds=shift_seconds, frame_length_seconds=20 * shift_seconds
    )
    soundfile.write(tmp_path / "a.wav", bursts(1), RATE)
    events, printed = (
        load(model).detect(tmp_path / "a.wav").events,
        frametk("detect", model, tmp_path / "a.wav"),
    )
    expected = [(round(event.start, digits), round(event.end, digits)) for event in events]
    assert [(row["start"], row["end"]) for row in json.loads(printed.out)] == expected != []
    assert all(end > start for start, end in expected)
