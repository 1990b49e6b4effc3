"""Hypothesis strategies that several test modules share."""

from hypothesis import strategies as st

from frametk.timeline import Turn


def turns_on_a_grid(per_second, starts, lengths, labels):
    """`starts` and `lengths` are the least and most steps of the grid."""
    return st.builds(
        lambda start, length, label: Turn(start / per_second, (start + length) / per_second, label),
        st.integers(*starts),
        st.integers(*lengths),
        st.sampled_from(labels),
    )
