"""Tables as CSV and LaTeX, and those of a sweep over seeds."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from known_errors import DEAF_TO_OVERLAP, REFERENCE, run_stage_9

from frametk.formats.rttm import write_rttm
from frametk.report.export import as_csv, as_latex
from frametk.report.headline import named_figure, with_interval
from frametk.report.results import read_results
from frametk.report.sweep_table import SweepRow, means_section, sweep_section
from frametk.report.tables import Table
from frametk.workflows.steps.score import score_events

NAMES = ["=1+1", "-a", "x;@y", 'a,"b"', "[1]", "*", "50% R&D_#1 $x^2$ ~{", r"\par", "a--b<c>|`", "Zoë\n\nB\0"]


def rows_of(text):
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:])))


@pytest.fixture
def table():
    gain = with_interval(named_figure("der", -1.5, [-2, 0.25]), signed=True)
    return Table(["=name", "DER %"], [[name, gain] for name in NAMES])


def test_a_csv_has_numbers_in_columns_and_no_formula(table):
    rows = rows_of(as_csv(table, "Collar 0, say."))
    assert [row["'=name"] for row in rows[:4]] == ["'=1+1", "'-a", "x;'@y", 'a,"b"']
    assert list(rows[-1].items())[1:] == [
        ("DER %", "-1.50"),
        ("DER % 95% from", "-2.00"),
        ("DER % 95% to", "+0.25"),
        ("protocol", "Collar 0, say."),
    ]


def test_latex_keeps_names_as_text(table):
    lines = as_latex(table, "95% of it.").splitlines()
    assert r"\caption{95\% of it.}" in lines
    assert r"-a & $-$1.50 ($-$2.00 to +0.25) \\" in lines
    assert [line.split(" & ")[0] for line in lines[-9:-3]] == [
        "{[}1{]}",
        "{*}",
        r"50\% R\&D\_\#1 \$x\textasciicircum{}2\$ \textasciitilde{}\{",
        r"\textbackslash{}par",
        r"a-{}-b\textless{}c\textgreater{}\textbar{}\textasciigrave{}",
        "Zoë B",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(table, tmp_path):
    body = as_latex(table, " ".join([*NAMES, "±"]))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{preamble}\n{body}\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout


@pytest.fixture
def files(tmp_path):
    write_rttm(tmp_path / "ref.rttm", REFERENCE)
    write_rttm(tmp_path / "hyp.rttm", DEAF_TO_OVERLAP)
    return tmp_path / "ref.rttm", tmp_path / "hyp.rttm"


def test_the_der_table_has_the_figures_of_the_json(frametk, files):
    command = "score", "der", *files, "--collar", "0.25"
    scores, (*rows, overall) = (
        json.loads(frametk(*command, "--json").out),
        rows_of(frametk(*command, "--format", "csv").out),
    )
    assert {row["recording"]: row["DER %"] for row in rows} == {
        name: f"{own['der']:.2f}" for name, own in scores["files"].items()
    }
    assert [float(overall[f"DER %{end}"]) for end in ("", " 95% from", " 95% to")] == pytest.approx(
        [scores["overall"]["der"], *scores["intervals"]["der"]], abs=0.005
    )
    assert all(words in overall["protocol"] for words in ("collar of 0.25 s", "whole recordings", "oracle"))
    assert f"overall & {overall['DER %']} (" in frametk(*command, "--format", "latex").out


def test_the_events_table_has_a_row_for_each_class(frametk, files):
    rows = rows_of(
        frametk("score", "events", files[0], files[0], "--tolerance", "0.1", "--format", "csv").out
    )
    assert [(row["class"], row["event F1"]) for row in rows] == [
        (name, "1.000") for name in ("A", "B", "overall")
    ]
    assert rows[-1]["sequence error rate"] == "0.000" and "tolerance is 0.1 s" in rows[0]["protocol"]


def test_stage_9_writes_each_table(tmp_path):
    tables = run_stage_9(tmp_path, {"sond": DEAF_TO_OVERLAP, "sond_oracle_profiles": REFERENCE}) / "tables"
    assert {file.name for file in tables.iterdir()} == {
        f"dev-{name}.{suffix}" for name in ("headline", "system", "detection") for suffix in ("csv", "tex")
    }
    rows = rows_of((tables / "dev-system.csv").read_text())
    assert [(row["DER"], row["oracle inputs"]) for row in rows] == [("20.51", "none"), ("0.00", "profiles")]
    assert "collar" in rows[0]["protocol"] and "Tuning used this set." in rows[0]["protocol"]


def test_a_sweep_and_a_comparison_of_events_state_the_tolerance(tmp_path, frametk):
    out = run_stage_9(tmp_path, {"": DEAF_TO_OVERLAP}, "report.tolerance_seconds=0.35", step=score_events)
    rows = [SweepRow("a", {"seed": "0"}, read_results(out / "results.json"))]
    compared = frametk("compare", out, out, "--format", "csv").out
    for text in (sweep_section(rows).text, means_section(rows).text, rows_of(compared)[0]["protocol"]):
        assert "On dev: The tolerance is 0.35 s for events, and 0.35 s for boundaries." in text


def test_a_sweep_gives_each_settings_mean_over_the_seeds_that_finished():
    def row(seed, rate, der, failure=""):
        headline = {
            name: [named_figure("der", der + more, [0, 99])] for name, more in (("dev", 0), ("test", 5))
        }
        results = {"task": "diarization", "headline": headline, "statement": "No collar."}
        return SweepRow(f"{seed}-{rate}", {"seed": seed, "lr": rate}, results, failure)

    rows = [row("0", "a", 10.0), row("0", "b", 7.0), row("1", "a", 12.0), row("1", "b", 1.0, "failed")]
    section = means_section([*rows, row("2", "a", 14.0), SweepRow("2-b", {"seed": "2", "lr": "b"}, None)])
    assert section.tables[0].rows == [
        ["dev", "a", "12.00 ± 2.00", "0, 1, 2"],
        ["dev", "b", "7.00 (0.00 to 99.00)", "0"],
        ["test", "a", "17.00 ± 2.00", "0, 1, 2"],
        ["test", "b", "12.00 (0.00 to 99.00)", "0"],
    ]
    first = rows_of(as_csv(section.tables[0], section.text))[0]
    assert (first["DER %"], first["DER % SD"]) == ("12.00", "2.00") and "No collar." in first["protocol"]
    assert means_section([rows[0]._replace(values={"lr": "a"})]) is None
