import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from frametk.cli.main import main
from frametk.formats.rttm import write_rttm
from frametk.timeline import Turn


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rttm(tmp_path / "ref.rttm", {"[bold]f.a": [Turn(0, 10, "A")]})
    write_rttm(tmp_path / "hyp.rttm", {"[bold]f.a": [Turn(0, 8, "x")], "stray": [Turn(0, 1, "x")]})
    (tmp_path / "truth.csv").write_text("start,end,label\n1000,2000,dog\n")
    (tmp_path / "found.json").write_text('[{"start": 1.1, "end": 2, "label": "dog"}]')
    (tmp_path / "empty.rttm").touch()


def test_the_der_report_states_its_parts_and_its_rules(capsys):
    assert main(["score", "der", "ref.rttm", "hyp.rttm", "--collar", "0.25"]) == 0
    report, warnings = capsys.readouterr()
    assert report.splitlines()[1].split()[:7] == [
        "[bold]f.a",
        "18.42",
        "18.42",
        "0.00",
        "0.00",
        "20.00",
        "9.50",
    ]
    for phrase in ("miss", "false alarm", "confusion", "JER", "0.25 s on each side", "whole recordings"):
        assert phrase in report
    assert "Overlapped speech: scored" in report
    assert warnings == "Not in the reference, so not scored: stray\n"


def test_der_as_json_with_a_uem(tmp_path, capsys):
    (tmp_path / "a.uem").write_text("[bold]f.a 1 5 10\n")
    assert main(["score", "der", "ref.rttm", "hyp.rttm", "--uem", "a.uem", "--skip-overlap", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["overall"]["der"] == result["files"]["[bold]f.a"]["der"] == 40
    assert result["protocol"] == {"collar_seconds": 0, "skip_overlap": True, "region": "uem"}
    assert result["provenance"]["frametk"] == version("frametk")
    assert result["provenance"]["hardware"]["cores"] == os.cpu_count()


def test_intervals_are_printed_with_a_warning_for_few_recordings(tmp_path, capsys):
    write_rttm(tmp_path / "two.rttm", {"long": [Turn(0, 90, "A")], "short": [Turn(0, 10, "A")]})
    write_rttm(tmp_path / "one.rttm", {"long": [Turn(0, 90, "x")]})
    assert main(["score", "der", "two.rttm", "one.rttm"]) == 0
    report, warnings = capsys.readouterr()
    overall, low, high = (line.split() for line in report.splitlines()[3:6])
    assert overall[:5] == ["overall", "10.00", "10.00", "0.00", "0.00"]
    assert (low[:3], high[:3]) == (["95%", "from", "0.00"], ["95%", "to", "100.00"])
    assert "only 2 recordings" in report
    assert warnings == "Not in the hypothesis, so all missed: short\n"


def test_an_empty_hypothesis_misses_everything(capsys):
    assert main(["score", "der", "ref.rttm", "empty.rttm", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["overall"]["miss"] == 100


def test_recordings_with_different_ids_are_not_compared(capsys):
    assert main(["score", "der", "ref.rttm", "truth.csv"]) == 1
    assert "no recording in common" in " ".join(capsys.readouterr().err.split())


def test_two_event_files_are_compared_whatever_their_names(capsys):
    command = ["score", "events", "truth.csv", "found.json", "--time-unit", "milliseconds"]
    assert main([*command, "--json"]) == 0
    overall = json.loads(capsys.readouterr().out)["overall"]
    assert (overall["frame_f1"], overall["segment_f1"], overall["event_f1"]) == pytest.approx((18 / 19, 1, 1))
    assert main(command) == 0
    report = capsys.readouterr().out
    assert report.splitlines()[1].split()[:6] == ["dog", "1", "1", "1.000", "0.900", "0.947"]
    assert "Median onset error in seconds: 0.100" in report


def test_scoring_der_loads_no_slow_library():
    script = (
        "import sys; from frametk.cli.main import main; main(['score', 'der', 'ref.rttm', 'hyp.rttm']);"
        "print(sorted({'torch', 'hydra', 'scipy', 'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.splitlines()[-1] == "[]"
