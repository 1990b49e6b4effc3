"""Hours of one meeting, through the real command."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from frametk.data.lists import read_recordings
from frametk.formats.rttm import write_rttm

MOST_MIB = 2048  # for four hours


@pytest.fixture
def diarized(demo, tmp_path):
    """Repeats the test meeting of several people that the small model does best, so that only length is new."""
    experiment = demo / "exp/default"
    system = json.loads((experiment / "stages/decode/tuned.json").read_text())["packed"]
    scores = json.loads((experiment / "results.json").read_text())["sets"]["test"]["systems"][system]["files"]
    recordings = read_recordings(experiment / "stages/simulate/test")
    several = [each for each in recordings if scores[each.id]["reference_speakers"] > 1]
    best = min(several, key=lambda each: scores[each.id]["jer"])
    meeting = shutil.copy(best.audio, tmp_path / "meeting.wav")
    write_rttm(meeting.with_suffix(".rttm"), {"meeting": best.turns})

    def run(*options):
        script = ROOT / "tests/benchmarks/long_recordings.py"
        command = [sys.executable, script, experiment / "model", meeting, "--json", *options]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    return run


def test_speakers_keep_their_names_for_a_quarter_of_an_hour(diarized):
    (result,) = diarized("--hours", "0.25")
    assert result["with one name"] == result["found"] == result["speakers"]


@pytest.mark.slow
def test_four_hours_of_studio_audio_fit_in_memory_and_speakers_keep_their_names(diarized):
    (result,) = diarized("--hours", "4", "--rate", "48000", "--channels", "2")
    assert result["peak MiB"] < MOST_MIB
    assert result["with one name"] == result["found"] == result["speakers"]
