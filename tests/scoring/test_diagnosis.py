import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import turns_on_a_grid

from frametk.scoring.diagnosis import diagnose
from frametk.scoring.events import event_counts
from frametk.timeline import Turn


def events(picture):
    """A letter is 20 ms of its class. A capital starts a new event."""
    found = []
    for at, letter in enumerate(picture):
        if letter.isupper():
            found.append(Turn(at / 50, (at + 1) / 50, letter))
        elif letter != " ":
            found[-1] = found[-1]._replace(end=(at + 1) / 50)
    return found


@pytest.mark.parametrize(
    ("true", "found", "errors"),
    [
        ("Aaaa Aaaa Bbbb", " AaaaAaaa Bbb ", ""),
        ("Aaaa Aaaa Bbbb", "Aaaaaaaaa Bbbb", "merged merged"),
        ("Aaaa Aaaa Bbbb", "Aaaa Aaaaaaaaa", "merged merged"),
        ("Aaaaaaaaaa Aa ", "Aaaaaaaaaaaaa ", "merged merged"),
        ("Aaaaaaaaaa Bbb", "Aaaaaaa Aa Bbb", "split"),
        ("Aaaa Aaaa Bbbb", "Aaaa      Bbbb", "missed"),
        ("Aaaa      Bbbb", "Aaaa Aaaa Bbbb", "inserted"),
        ("Aaaa Aaaa Bbbb", "Aaaa Bbbb Bbbb", "substituted"),
        ("Aaaaaaaa  Bbbb", "     Aaa  Bbbb", "mistimed"),
        ("Aaaa          ", "        Aaaa  ", "mistimed"),
        ("Aaaa          ", "            Aa", "missed inserted"),
    ],
)
def test_each_error_is_told_from_the_others(true, found, errors):
    assert [own.outcome for own in diagnose(events(true), events(found)).errors()] == errors.split()


def test_an_event_missed_under_another_is_not_merged_with_it():
    diagnosis = diagnose([Turn(0, 9, "saw"), Turn(4, 5, "dog")], [Turn(1, 9, "saw")])
    assert [own.outcome for own in diagnosis.errors()] == ["mistimed", "missed"]


crowded = st.lists(turns_on_a_grid(10, (5, 14), (1, 12), "ab"), max_size=8).map(sorted)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(crowded, crowded)
def test_there_are_errors_exactly_where_event_f1_counts_some(reference, hypothesis):
    counts = event_counts(reference, hypothesis, None)
    assert bool(diagnose(reference, hypothesis).errors()) == bool(counts.misses + counts.false_alarms)
    assert not diagnose(reference, reference).errors()
