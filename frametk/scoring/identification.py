"""Closed-set speaker identification error."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from frametk.scoring.bootstrap import Ratio, ratio_intervals
from frametk.scoring.schema import Identified

_CONFUSIONS_LISTED = 10


def score_identification(utterances: Sequence[Identified]) -> dict[str, Any]:
    """Error rates in percent, with intervals by speaker, and the commonest confusions."""
    tallies: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(4))
    for row in utterances:
        tallies[row["speaker"]] += [row["named"] != row["speaker"], 1, row["wrong_chunks"], row["chunks"]]
    wrong, count, wrong_chunks, chunks = np.array(list(tallies.values())).T
    ratios = {
        "utterance_error": Ratio.of(100 * wrong, count),
        "chunk_error": Ratio.of(100 * wrong_chunks, chunks),
    }
    confusions = Counter(
        (row["speaker"], row["named"]) for row in utterances if row["named"] != row["speaker"]
    )
    return {
        "speakers": len(tallies),
        "utterances": len(utterances),
        "chunks": int(chunks.sum()),
        **{name: ratio.value for name, ratio in ratios.items()},
        **{f"{name}_interval": interval for name, interval in ratio_intervals(ratios).items()},
        "confusions": [[*pair, times] for pair, times in confusions.most_common(_CONFUSIONS_LISTED)],
    }
