"""The figures of `frametk score` as one table: a row for each recording or class, and the overall one."""

from typing import Any

from frametk.report.headline import interval_caveat, named_figure, title_of, with_interval
from frametk.report.protocol import INTERVALS, UNKNOWN_INPUTS, unpaired_warnings
from frametk.report.summary import EventSummary, Summary
from frametk.report.tables import Table
from frametk.scoring.events import MEASURES


def score_table(summary: Summary) -> tuple[Table, str]:
    """Also its protocol."""
    scores: Any = summary.scores
    overall = {key: ratio.value for key, ratio in summary.ratios().items()}
    title, rows, measures = (
        ("class", scores["classes"], MEASURES)
        if isinstance(summary, EventSummary)
        else ("recording", scores["files"], ("speech", "overlap"))
    )
    table = Table([title, *(title_of(named_figure(key, None, None)) for key in overall)], [])
    for name, own in rows.items():
        values = own | {f"{measure}_f1": own[measure]["f1"] for measure in measures}
        cells = (
            with_interval(named_figure(key, values[key], None)) if key in values else "" for key in overall
        )
        table.rows.append([name, *cells])
    figures = (named_figure(key, value, scores["intervals"][key]) for key, value in overall.items())
    table.rows.append(["overall", *map(with_interval, figures)])
    sentences = [summary.all_rules(), UNKNOWN_INPUTS, INTERVALS, interval_caveat(len(scores["files"]))]
    sentences += (f"{warning}: {len(names)}." for warning, names in unpaired_warnings(scores).items())
    return table, " ".join(filter(None, sentences))
