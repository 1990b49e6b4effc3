"""results.json, whose common part is the same for every task, and what must be in scores that are read back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from frametk.errors import UserError
from frametk.files import damaged, read_versioned_json, require_shape
from frametk.report.headline import Figure
from frametk.report.protocol import REGIONS
from frametk.report.provenance import provenance
from frametk.shapes import misfit

FORMAT_VERSION = 1
PAIRED_TASKS = ("diarization", "events")  # whose sets hold each recording's counts


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and not abs(value) > 1e15


def _is_amount(value: Any) -> bool:
    return _is_number(value) and value >= 0


def _is_counts(value: Any) -> bool:
    return not misfit(value, [_is_amount]) and len(value) == 3


def _is_region(value: Any) -> bool:
    return isinstance(value, str) and value in REGIONS


_FIGURE = {
    "name": str,
    "value": lambda value: value is None or _is_number(value),
    "interval": lambda ends: ends is None or (not misfit(ends, [_is_number]) and len(ends) == 2),
}
_DIARIZED_FILE = {
    **{f"{kind}_seconds": _is_amount for kind in ("scored", "miss", "false_alarm", "confusion")},
    **dict.fromkeys(("reference_speakers", "system_speakers"), _is_amount),
    **dict.fromkeys(("speech_counts", "overlap_counts"), _is_counts),
    "speaker_jers": [_is_amount],
}
_DIARIZATION = {
    "files": {str: _DIARIZED_FILE},
    "protocol": {"region": _is_region, "collar_seconds": _is_amount, "skip_overlap": bool},
}
_EVENT_RULES = ("frame_seconds", "segment_seconds", "collar_seconds", "offset_share_of_length")
_EVENTS = {
    "files": {str: {str: dict.fromkeys(("frame", "segment", "event"), _is_counts)}},
    "protocol": {"region": _is_region, **dict.fromkeys(_EVENT_RULES, _is_amount)},
}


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
    common = {"task": str, "statement": str, "headline": {str: [_FIGURE]}, "provenance": {"config": dict}}
    require_shape(results, common, path)
    return results


def check_scores(scores: Mapping[str, Any], task: str, path: Path) -> None:
    """Refuse a scorer's result, or a set of results.json, that lacks what a comparison needs."""
    if ("classes" in scores) != (task == "events"):
        raise damaged(path, f"its scores are not those of {task}")
    system = scores
    if "systems" in scores:
        require_shape(scores, {"packed": str, "protocol": dict}, path)
        require_shape(scores, {"systems": {scores["packed"]: dict}}, path)
        system = scores["systems"][scores["packed"]]
    require_shape(system, _EVENTS if task == "events" else _DIARIZATION, path)
    require_shape(system, {"files": lambda files: len(files) > 0}, path)
    if "detection" in scores:
        overlap = {"files": dict.fromkeys(system["files"], _is_counts)}
        require_shape(scores, {"detection": {"overlap": overlap}}, path)
