"""Stage 9, on output whose errors are known."""

import json
import os
import re

import pytest
from known_errors import DEAF_TO_OVERLAP, REFERENCE, run_stage_9

from frametk.report.speakers import headline
from frametk.report.summary import EventSummary
from frametk.report.training import training_section
from frametk.scoring.events import score_events
from frametk.timeline import Turn
from frametk.workflows.steps import score

SYSTEMS = {"a new system": DEAF_TO_OVERLAP, "helped": REFERENCE}


def test_results_carry_their_headline_protocol_and_provenance(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Big GPU; echo Big GPU\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    out = run_stage_9(tmp_path, SYSTEMS, notes=["The first pass was another system's."])
    results = json.loads((out / "results.json").read_text())
    der, *others = results["headline"]["dev"]
    assert der["value"] == pytest.approx(100 * 24 / 117)
    assert der["interval"][0] < der["value"] < der["interval"][1]
    assert [(own["name"], own["value"]) for own in others[1:]] == [
        ("speaker count error", 1),
        ("OSD overlap F1", 0),
    ]
    assert results["protocol"] == {
        "collar_seconds": 0,
        "skip_overlap": False,
        "region": "all",
        "tuned_on": "dev",
    }
    assert results["provenance"]["config"] == {"corpus.dir": "~/corpus", "seed": 0}
    assert results["sets"]["dev"]["errors"]["by_cause"]["missed_overlap"] == 21

    markdown, page = ((out / name).read_text() for name in ("RESULTS.md", "report.html"))
    for text in (markdown, page):
        for phrase in (
            "whole recordings",
            "collar of 0 s",
            "a new system. Oracle inputs: none",
            "tuned on dev",
            "The first pass was another system",
            "largest source of error is overlap, mostly missed overlap: 17.95 of 20.51",
            results["provenance"]["hardware"]["processor"] + " and 2 Big GPU",
        ):
            assert phrase in text
        assert str(tmp_path) not in text
    assert "With oracle profiles, the DER changes by -20.51 (" in page
    assert "data:audio" not in page
    assert sorted(out / name for name in set(re.findall('<audio .*?src="(.*?)"', page))) == sorted(
        out.glob("report-clips/*.mp3")
    )
    assert page.count("<audio") == 6
    assert page.count("data:image/svg+xml") == 2  # the training curves


def test_labelled_regions_bound_every_score(tmp_path):
    out = run_stage_9(tmp_path, SYSTEMS, "score.collar_seconds=0.1", regions=[(2, 9)])
    results = json.loads((out / "results.json").read_text())
    scores = results["sets"]["dev"]
    assert results["headline"]["dev"][0]["value"] == 0
    assert scores["detection"]["speech"]["f1"] == 1
    assert scores["errors"]["total"]["scored_seconds"] == 6 * 7
    assert results["headline"]["test"][0]["value"] > 15
    opening, dev, test = re.split("## (?:dev|test)", (out / "RESULTS.md").read_text())
    assert "collar of 0.1 s" in opening
    assert "Its scores cover the regions of the UEM" in dev
    assert "Its scores cover whole recordings" in test


def test_the_overlap_detector_alone_is_scored_as_within_a_diarizer(tmp_path, frametk):
    # It finds 1 s of overlap in each meeting, where there are 21 s in all, and 15.5 s of each 16 s of speech.
    hasty = {name: [*turns, Turn(10, 11, "y")] for name, turns in DEAF_TO_OVERLAP.items()}
    outs = {
        name: run_stage_9(tmp_path / name, {"any": output}, "report.clips=false", step=step)
        for name, output, step in (
            ("hasty", hasty, score.score_overlap),
            ("perfect", REFERENCE, score.score_overlap),
            ("diarizer", hasty, score.score_diarization),
        )
    }
    alone, within = (json.loads((outs[name] / "results.json").read_text()) for name in ("hasty", "diarizer"))
    assert alone["task"] == "overlap"
    assert alone["sets"]["dev"]["detection"] == within["sets"]["dev"]["detection"]
    assert alone["headline"]["dev"][0] == within["headline"]["dev"][-1]
    assert {own["name"]: own["value"] for own in alone["headline"]["dev"]} == pytest.approx(
        {
            "OSD overlap F1": 12 / 27,
            "OSD overlap precision": 1,
            "OSD overlap recall": 6 / 21,
            "OSD speech F1": 31 / 31.5,
            "OSD speech precision": 1,
            "OSD speech recall": 15.5 / 16,
        }
    )
    for name in ("RESULTS.md", "report.html"):
        text = (outs["hasty"] / name).read_text()
        assert "OSD overlap recall" in text and "Nothing is oracle" in text
    assert re.search(
        r"OSD overlap recall .*\+0\.714 .* B \|", frametk("compare", outs["hasty"], outs["perfect"]).out
    )


def test_a_diarizer_without_sond_is_scored_and_compared_with_one_that_has_it(tmp_path, frametk):
    plain = {"clustering_osd": DEAF_TO_OVERLAP, "clustering": DEAF_TO_OVERLAP}
    without = run_stage_9(tmp_path / "a", plain, "report.clips=false", oracle={name: {} for name in plain})
    with_sond = run_stage_9(tmp_path / "b", {"sond": REFERENCE} | plain, "report.clips=false")
    markdown = (without / "RESULTS.md").read_text()
    assert "the packed model's: clustering with OSD" in markdown and "SOND" not in markdown
    assert re.search(r"DER % .* -20\.51 .* B \|", frametk("compare", without, with_sond).out)


@pytest.mark.parametrize(("tolerance", "hits"), [("null", 0), ("0.5", 6)])
def test_events_are_scored_with_the_tolerance_that_the_results_state(tmp_path, tolerance, hits):
    out = run_stage_9(tmp_path, SYSTEMS, f"report.tolerance_seconds={tolerance}", step=score.score_events)
    results = json.loads((out / "results.json").read_text())
    scores = results["sets"]["dev"]
    assert scores["overall"]["event_f1"] == pytest.approx(2 * hits / 18)
    assert scores["protocol"]["collar_seconds"] == (0.5 if hits else 0.2)
    assert {own["name"]: own["value"] for own in results["headline"]["dev"]}["sequence error rate"] == 0.5
    assert (scores["errors"]["events"]["missed"], scores["errors"]["events"]["mistimed"]) == (6, 6 - hits)
    for name in ("RESULTS.md", "report.html"):
        text = (out / name).read_text()
        for phrase in (
            "commonest error is missed",
            "boundary recall",
            f"tolerance is {0.5 if hits else 0.2} s",
        ):
            assert phrase in text


def test_clips_can_be_switched_off(tmp_path):
    page = (run_stage_9(tmp_path, SYSTEMS, "report.clips=false") / "report.html").read_text()
    assert "Worst stretches: missed overlap" in page
    assert "This page holds no audio" in page
    assert "<audio" not in page and not (tmp_path / "out/report-clips").exists()


def test_many_classes_give_their_commonest_confusions_in_place_of_a_matrix():
    reference = [Turn(number, number + 1, f"class{number}") for number in range(60)]
    hypothesis = [Turn(0, 1, "class1"), Turn(1.25, 2, "class1"), *reference[2:]]
    *_, confusions = EventSummary(score_events({"a": reference}, {"a": hypothesis})).tables()
    assert confusions.rows == [["class0", "class1", "100"], ["class1", "(background)", "25"]]


@pytest.mark.parametrize(("averaged", "kept"), [([], "30"), ([20, 30], "20, 30")])
def test_the_kept_steps_are_those_that_were_averaged(tmp_path, averaged, kept):
    run = {"parameters": 5, "step": 40, "best_step": 30, "averaged_steps": averaged, "history": []}
    assert training_section({"osd": run}, tmp_path).tables[0].rows == [["osd", "5", "40", kept]]


@pytest.mark.parametrize(("more", "speed"), [({}, 40), ({"speaker.train.accumulation": 4}, 160)])
def test_training_speed_counts_every_batch_of_a_step(more, speed):
    model = {"parameters": 5, "times_real_time": 9, "training": {"speaker": {"step": 10, "seconds": 4}}}
    config = {"speaker.train.batch_size": 8, "speaker.train.chunk_seconds": 2} | more
    assert headline({}, model, config)[-1] == {"name": "training speed", "value": speed, "interval": None}
