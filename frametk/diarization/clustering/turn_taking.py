"""What the order of the segments says about whether two clusters are two people."""

from typing import NamedTuple

import numpy as np

_RUN_ON_COST = 3.0  # a change within unbroken speech cancels this many exchanges
_HALF_TRUSTED_EXCHANGES = 8.0
_CONVERSATION_EXCHANGES = 6.0  # with this many, two clusters no longer merely follow each other
_LONG_SECONDS = 40.0


class TurnTaking(NamedTuple):
    """Each is (clusters, clusters) and symmetric."""

    run_ons: np.ndarray  # how often speech runs from one into the other without a break
    exchanges: np.ndarray  # how often one is the next of the two to be heard after the other, after a break
    unbroken: np.ndarray  # how often speech runs on within a cluster, for the one in which that is rarer
    seconds: np.ndarray  # of the smaller

    @classmethod
    def of(cls, clusters: np.ndarray, runs_on: np.ndarray, seconds: np.ndarray) -> "TurnTaking":
        """From each segment's cluster and whether it runs on into the next, and each cluster's seconds."""
        count, places = len(seconds), np.arange(len(clusters))
        run_ons, changes = np.zeros((2, count, count))
        np.add.at(run_ons, (clusters[:-1], clusters[1:]), runs_on[:-1])
        last_heard = np.maximum.accumulate(
            np.where(clusters[:, None] == np.arange(count), places[:, None], -1)
        )
        np.add.at(changes, clusters[1:], last_heard[:-1] > last_heard[places[:-1], clusters[1:], None])
        unbroken = run_ons.diagonal().copy()
        np.fill_diagonal(run_ons, 0)
        return cls(
            run_ons + run_ons.T,
            changes + changes.T - run_ons - run_ons.T,
            np.minimum.outer(unbroken, unbroken),
            np.minimum.outer(seconds, seconds),
        )

    def conversation(self) -> np.ndarray:
        """Towards 1 if two clusters change only at breaks, as people do, and towards -1 if they change anywhere.

        A cluster of lone remarks has breaks on both sides whoever makes them, so its exchanges do not count.
        """
        pro, contra = np.minimum(self.exchanges, self.unbroken), _RUN_ON_COST * self.run_ons
        return (pro - contra) / (pro + contra + _HALF_TRUSTED_EXCHANGES)

    def succession(self) -> np.ndarray:
        """Towards 1 if both talk at length and one only follows the other, as when somebody changes microphone."""
        at_length = np.minimum(self.seconds / _LONG_SECONDS, 1)
        return at_length * np.maximum(1 - self.exchanges / _CONVERSATION_EXCHANGES, 0)
