"""results.json, whose common part is the same for every task."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from frametk.errors import UserError
from frametk.files import read_versioned_json
from frametk.report.headline import Figure
from frametk.report.provenance import provenance

FORMAT_VERSION = 1


def new_results(
    task: str, statement: str, headline: Mapping[str, Sequence[Figure]], config: Mapping[str, Any]
) -> dict[str, Any]:
    """What sweeps and comparisons read. A task adds its own keys.

    `statement` gives the protocol in words, `headline` each set's figures, and `config` a step's inputs.json.
    """
    made = provenance(config)
    return {
        "format_version": FORMAT_VERSION,
        "frametk_version": made["frametk"],
        "task": task,
        "statement": statement,
        "headline": headline,
        "provenance": made,
    }


def read_results(path: Path) -> dict[str, Any]:
    results = read_versioned_json(path, FORMAT_VERSION)
    if "headline" not in results:
        raise UserError(f"{path} comes from an older frametk. Run that experiment's stage 9 again.")
    return results
