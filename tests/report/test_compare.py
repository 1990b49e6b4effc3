import csv
import io
import json
from pathlib import Path

import pytest
from known_errors import DEAF_TO_OVERLAP, REFERENCE, run_stage_9

from frametk.files import read_json, write_json
from frametk.formats.rttm import write_rttm
from frametk.report.results import new_results, read_results
from frametk.timeline import Turn

# It also finds the 0.5 s that the other misses in each meeting.
PUNCTUAL = {name: [Turn(1, 17, "x")] for name in REFERENCE}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    for name, output in {"ref": REFERENCE, "late": DEAF_TO_OVERLAP, "punctual": PUNCTUAL}.items():
        write_rttm(folder / f"{name}.rttm", output)
    for seed, name in enumerate(("late", "punctual")):
        out = run_stage_9(folder / f"{name}-work", {"sond": PUNCTUAL if seed else DEAF_TO_OVERLAP})
        results = read_json(out / "results.json")
        results["provenance"]["config"] = {"seed": seed, "osd.optim.lr": 0.1}
        write_json(folder / "exp" / name / "results.json", results)
    return folder


def row_of(markdown, title):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]
    return next(row[1:] for row in rows if row[:1] == [title])


@pytest.mark.parametrize(
    "arguments",
    [
        ("late", "punctual"),
        ("exp/late", "exp/punctual/results.json"),
        ("late.rttm", "punctual.rttm", "--reference", "ref.rttm"),
        ("late", "punctual.rttm", "--reference", "ref.rttm"),
    ],
)
def test_a_small_steady_gain_is_found_although_the_intervals_overlap(recipe, frametk, arguments):
    (compared,) = json.loads(frametk("compare", *arguments, "--json", cwd=recipe).out)["sets"].values()
    der = compared["figures"][0]
    assert der["b"]["interval"][1] > der["a"]["interval"][0]
    assert der["difference"]["value"] == pytest.approx(-100 * 3 / 117)
    assert (
        -100 * 0.5 / 17
        <= der["difference"]["interval"][0]
        < der["difference"]["interval"][1]
        <= -100 * 0.5 / 22
    )
    printed = frametk("compare", *arguments, cwd=recipe).out
    assert [row_of(printed, title)[-1] for title in ("DER %", "speech F1", "confusion %")] == [
        "B",
        "B",
        "equal",
    ]


def test_only_the_settings_that_differ_are_listed(recipe, frametk):
    printed = frametk("compare", "punctual", "late", cwd=recipe).out
    assert row_of(printed, "seed") == ["1", "0"]
    assert "osd.optim.lr" not in printed
    assert row_of(printed, "DER %")[-1] == "A"


@pytest.mark.parametrize(
    ("reference", "options", "reason"),
    [
        (REFERENCE, ("--collar", "0.25"), "scored by different rules"),
        ({"meeting0": REFERENCE["meeting0"]}, (), "5 of the recordings are in only one of them"),
        (REFERENCE | {"meeting3": [Turn(0, 9, "A")]}, (), "the scored region of meeting3 differs"),
    ],
)
def test_unlike_scores_get_no_difference(recipe, frametk, tmp_path, reference, options, reason):
    write_rttm(tmp_path / "ref.rttm", reference)
    scored = frametk("score", "der", tmp_path / "ref.rttm", recipe / "punctual.rttm", *options, "--json")
    (tmp_path / "scores.json").write_text(scored.out, encoding="utf-16")  # as PowerShell redirects
    printed = frametk("compare", recipe / "exp/late", tmp_path / "scores.json").out
    assert reason in printed
    assert len(row_of(printed, "DER %")) == 2


def test_few_recordings_name_no_winner(recipe, frametk, tmp_path):
    (tmp_path / "two.uem").write_text("meeting0 1 0 20\nmeeting1 1 0 20\n")
    options = "--reference", "ref.rttm", "--uem", tmp_path / "two.uem"
    done = frametk("compare", "late.rttm", "punctual.rttm", *options, cwd=recipe)
    assert row_of(done.out, "DER %")[-1] == "unclear"
    assert "late.rttm: Not in the UEM, so not scored: meeting2" in done.err


def test_events_are_compared_by_f1(recipe, frametk):
    printed = frametk(
        "compare", "late.rttm", "ref.rttm", "--reference", "ref.rttm", "--events", cwd=recipe
    ).out
    assert row_of(printed, "macro frame F1")[2:] == ["+1.000 (+1.000 to +1.000)", "B"]


def test_another_task_shows_its_headline_and_settings(recipe, frametk, tmp_path):
    for name, eer in (("a", 5.0), ("b", 4.0)):
        headline = {"test": [{"name": "EER", "value": eer, "interval": [eer - 1, eer + 1], "unit": "%"}]}
        write_json(tmp_path / f"{name}.json", new_results("speakers", "Cosines.", headline, {"model": name}))
    printed = frametk("compare", "a.json", "b.json", cwd=tmp_path).out
    assert row_of(printed, "EER %") == ["5.00 (4.00 to 6.00)", "4.00 (3.00 to 5.00)"]
    assert row_of(printed, "model") == ["a", "b"]
    assert "two of one task" in frametk("compare", tmp_path / "a.json", recipe / "exp/late").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("late", "absent"), "absent does not exist"),
        (("late", "unfinished"), "has no results yet"),
        (("late", "old.json"), "older frametk"),
        (("late", "cut.json"), "is damaged"),
        (("late.rttm", "punctual.rttm"), "add --reference"),
        (("late", "punctual", "--collar", "0.25"), "--collar cannot change"),
    ],
)
def test_mistakes_are_refused(recipe, frametk, arguments, message):
    write_json(recipe / "exp/unfinished/experiment.json", {})
    write_json(recipe / "old.json", {"format_version": 1})
    (recipe / "cut.json").write_text('{"overall": ')
    done = frametk("compare", *arguments, cwd=recipe)
    assert (done.status, message in done.err) == (1, True), done.err


def test_the_results_of_the_first_release_open_whole(recipe, frametk):
    """The file is that release's stage 9 on the known errors. Its test set is the recipe's dev set."""
    path = Path(__file__).parent / "stored/results-version-1.json"
    assert read_results(path) == json.loads(path.read_text())
    compared = json.loads(frametk("compare", path, path, "--json").out)["sets"]["test"]["figures"]
    assert (compared[0]["a"]["value"], compared[0]["difference"]["value"]) == (
        pytest.approx(100 * 24 / 117),
        0,
    )


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        (
            '"miss_seconds": 1.5',
            '"miss_seconds": "1.5"',
            "sets.dev.systems.sond.files.meeting0.miss_seconds is '1.5'",
        ),
        ('"packed": "sond"', '"packed": "other"', "must be a set whose packed system"),
        ('"statement"', '"remark"', "results.statement is missing"),
    ],
)
def test_an_altered_value_is_named(recipe, frametk, tmp_path, old, new, place):
    (tmp_path / "a.json").write_text((recipe / "exp/late/results.json").read_text().replace(old, new))
    done = frametk("compare", tmp_path / "a.json", recipe / "exp/late")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "a.json is damaged" in done.err and place in done.err


@pytest.fixture
def seeded(recipe, tmp_path):
    """Setting a is late with two seeds of three, and b with one."""
    for name in ("a0-late", "a1-late", "a2-punctual", "b0-punctual", "b1-punctual", "b2-late"):
        results = read_json(recipe / "exp" / name[3:] / "results.json")
        results["provenance"]["config"] = {"seed": int(name[1]), "model": name[0]}
        write_json(tmp_path / "exp" / name[:2] / "results.json", results)
    return tmp_path


def test_a_gain_that_depends_on_the_seed_names_no_winner(seeded, frametk):
    assert row_of(frametk("compare", "a0", "b0", cwd=seeded).out, "DER %")[-1] == "B"
    command = "compare", "a0", "a1", "a2", "--vs", "b2", "b0", "b1"
    printed = frametk(*command, cwd=seeded).out
    a, b, difference, better = row_of(printed, "DER %")
    assert (a, b, difference[:5], better) == ("19.66 ± 1.48", "18.80 ± 1.48", "-0.85", "unclear")
    assert row_of(printed, "model") == ["a", "b"] and "| seed" not in printed
    (der, *_) = csv.DictReader(io.StringIO(frametk(*command, "--format", "csv", cwd=seeded).out))
    assert (der["A"], der["A SD"], der["B minus A"]) == ("19.66", "1.48", "-0.85")
    assert "seeds of A and B" in der["protocol"] and "collar" in der["protocol"]


def test_seeds_can_meet_one_output(seeded, recipe, frametk):
    options = "--vs", recipe / "ref.rttm", "--reference", recipe / "ref.rttm", "--format", "latex"
    printed = frametk("compare", "a0", "a1", *options, cwd=seeded).out
    assert r"dev & DER \% & 20.51 $\pm$ 0.00 & 0.00 (0.00 to 0.00) & $-$20.51 (" in printed
    assert "seeds of A. For B: The files do not say" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a0", "b1", "--vs", "b0"), "they differ in model"),
        (("a0", "exp/a0/results.json", "--vs", "b0"), "the same run"),
        (("a0", "a1", "b0"), "put --vs between"),
    ],
)
def test_a_side_holds_only_the_seeds_of_one_setting(seeded, frametk, arguments, message):
    done = frametk("compare", *arguments, cwd=seeded)
    assert done.status and message in done.err


def test_an_option_can_stand_between_the_sides(seeded, frametk):
    assert json.loads(frametk("compare", "a0", "--json", "b0", cwd=seeded).out)["b"]["name"] == "exp/b0"
