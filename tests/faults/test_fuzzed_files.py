"""Valid files, mutated: each parser gives a valid result or a UserError that names the file, and never hangs."""

import copy
import functools
import json
import math
import signal
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_errors import DEAF_TO_OVERLAP, REFERENCE, run_stage_9
from support import copy_recipe

from frametk.cli.compare import _stored
from frametk.cli.inputs import Input
from frametk.cli.output import ResultFolder
from frametk.data.arrays import open_array
from frametk.data.corpus import Utterance
from frametk.data.lists import read_utterances
from frametk.data.trials import read_trials
from frametk.errors import UserError
from frametk.experiment.experiment import Experiment
from frametk.files import read_json, write_json
from frametk.formats.annotations import is_annotation, read_annotations, write_annotation
from frametk.formats.cmvn import mean_and_scale, read_cmvn
from frametk.formats.eaf import eaf_text
from frametk.formats.kaldi import read_segment_channels
from frametk.formats.ledger import LEDGER, Ledger, Record
from frametk.formats.pcm_layout import Layout
from frametk.formats.pcm_stream import PcmStream
from frametk.formats.transcripts import read_transcript
from frametk.formats.uem import read_uem
from frametk.report.comparison import compare, comparison_sections
from frametk.report.render import as_markdown
from frametk.scoring.diarization import score_diarization
from frametk.scoring.events import score_events

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NUMBERS = (
    "-1",
    "0",
    "nan",
    "inf",
    "1e12",
    "1e400",
    "1e-320",
    "9999999",
    "9" * 5000,
    "1,5",
    "1:2:3",
    "²",
    "٣",
)
MARKS = (*"\"'[]{}<>,;|:=!#/\\.- \t\n\r\0\x0c\x85\u2028\ufeff", "<NA>", "null", "\\ud800", "\\u0000", "会")
TOKENS = [token.encode() for token in (*NUMBERS, *MARKS)] + [b"\xff", b"\xff\xfe", b"\xff\xff\xff\x7f"]
LONG_RUN = 30_000  # of one token, on which a quadratic pattern would pass the limit


def mutated(data, seed):
    """Random's own choices, since hypothesis would favour the start of the file."""
    random = np.random.default_rng(seed)
    for _ in range(random.integers(1, 4)):
        first, token = random.integers(len(data) + 1), TOKENS[random.integers(len(TOKENS))]
        stop = first + random.choice([0, 1, 1, 3, 10, 100])
        digits = [at for at, byte in enumerate(data[:5000]) if chr(byte).isdigit()]
        match random.integers(12):
            case 0:
                data = data[:first]
            case 1:
                data = data[:stop] + data[first:]
            case 2:
                data = data[:first] + data[stop:]
            case 3:
                data = data[:first] + token[:4] * LONG_RUN + data[first:]
            case 4:
                data = data[:first] + random.bytes(stop - first) + data[stop:]
            case 5 | 6 | 7 if digits:
                at = random.choice(digits)
                data = data[:at] + TOKENS[random.integers(len(NUMBERS))] + data[at + 1 :]
            case _:
                data = data[:first] + token + data[stop:]
    return data


def outcome(check, *arguments, named=""):
    """Whether the input was accepted. The limit is on processor time, so a busy machine does not reach it."""

    def hung(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, hung)
    signal.setitimer(signal.ITIMER_VIRTUAL, 5)
    try:
        check(*arguments)
    except UserError as error:
        assert named in str(error)
        return False
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    return True


def annotations(path, kind="events"):
    is_annotation(path, None)
    for turns in read_annotations(path, kind).values():
        assert turns == sorted(turns)
        assert all(0 <= start <= end <= 1e7 and label.encode() for start, end, label in turns)


def transcript(path):
    cues = read_transcript(path)
    spans = [cue[:2] for cue in cues] + [word.span for cue in cues for word in cue.words if word.span]
    assert all(cue.text.encode() for cue in cues) and all(0 <= start <= end <= 1e7 for start, end in spans)


def ledger(path):
    """Damaged lines are passed over, so that the files that they describe count as the user's."""
    known = Ledger(path.parent)
    for record in known.read_on():
        assert (path.parent / record.name).is_relative_to(path.parent) and not known.unedited(record.name)
    if not (known.latest and known.unnamed):
        raise UserError(str(path))
    ResultFolder(path.parent, False, [".rttm"], None).target(Input(path, "a"))


def pcm(path):
    with path.open("rb") as file:
        audio = PcmStream(file, str(path), Layout(16000))
        assert sum(block.size for block in audio) <= path.stat().st_size
        audio.close()


def uem(path):
    assert all(0 <= start < end <= 1e7 for spans in read_uem(path).values() for start, end in spans)


def cmvn(path):
    mean, scale = np.float32(mean_and_scale(read_cmvn(path)))
    assert len(mean) and np.isfinite([mean, scale]).all()


def kaldi(path):
    for name, text in KALDI.items():
        if name != path.name:
            path.with_name(name).write_text(text)
    assert all(channel > 0 for _, channel in read_segment_channels(path.with_name("segments")).values())
    for utterance in read_utterances(path.parent, None):
        assert utterance.audio.is_absolute()
        assert 0 <= utterance.start <= (math.inf if utterance.end is None else utterance.end)


def trials(path):
    utterances = [Utterance(f"{who}{n}", who, Path(f"/{who}/{n}.wav")) for who in "ab" for n in (1, 2)]
    named = {name for trial in read_trials(path, utterances) for name in trial[1:]}
    assert named and named <= {utterance.id for utterance in utterances}


KALDI = {
    "wav.scp": "r1 a.wav\nr2 '/b c.wav'\n",
    "segments": "u1 r1 0 1.5 1\nu2 r2 2 -1\n",
    "utt2spk": "u1 a\nu2 b\n",
}
RTTM = "; note\nSPEAKER a 1 0.5 2 <NA> <NA> x <NA> <NA>\nSPEAKER a b 1 3 1.25 <NA> <NA> y z <NA> <NA>\n"
SHORT_GRID = '"ooTextFile"\n"TextGrid"\n0 9 <exists> 2\n'
SHORT_GRID += '"IntervalTier" "x" 0 9 1\n1 2 "a ""b"""\n"TextTier" "y" 0 9 1\n3 "c"\n'
FUNASR = "<Nnet>\n<AddShift> 2 2\n<LearnRateCoef> 0 [ -1 -2 ]\n<Rescale> 2 2\n<LearnRateCoef> 0 [ 0.5 2 ]\n</Nnet>\n"
ARRAY = b"\x93NUMPY\x01\x00\x3c\x00{'descr': '<f2', 'fortran_order': False, 'shape': (2, 3), }\n" + bytes(12)
WORDS = '"words": [{"word": " Hi,", "start": 0.5, "end": 1}, {"word": " 42"}, {"word": " é", "start": 2, "end": 3}]'
TRANSCRIPTS = {
    "whisper.json": f'{{"segments": [{{"start": 0.5, "end": 3, "text": " Hi, 42 é", {WORDS}}}]}}',
    "api.json": f'{{"text": "Hi, 42 é", {WORDS}}}',
    "chunks.json": '{"chunks": [{"text": " a b", "timestamp": [0.5, 2]}, {"text": " c", "timestamp": [2, null]}]}',
    "cpp.json": '{"transcription": [{"text": " a", "offsets": {"from": 500, "to": 2000}}]}',
    "words.ctm": "a 1 0.5 0.25 Hi. 0.9\na 1 1 2 there\n",
    "a.srt": "1\n00:00:00,500 --> 00:00:01,900\n<i>Hi</i>\n\n2\n0:00:02.3 --> 0:00:03.5\n{\\an8}42\n",
    "a.vtt": "WEBVTT\n\nNOTE a\n\none\n00:00.500 --> 00:01.900 align:start\n<v Bo>a &amp;<00:01.000><c.x> b</c>\n",
}
WAV = struct.pack("<4sI8sI2H2I2H4sI", b"RIFF", 76, b"WAVEfmt ", 16, 1, 2, 8000, 32000, 4, 16, b"data", 40)
FILES = {
    **{name: (text, transcript) for name, text in TRANSCRIPTS.items()},
    LEDGER: (b"0" * 64 + Record("a.rttm", "1" * 64, "2", place="a", stem="a", audio="/a").line(), ledger),
    "a.wav": (WAV + bytes(40), pcm),
    "a.rttm": (RTTM, functools.partial(annotations, kind="speakers")),
    "a.uem": ("a 1 0 10.5\nb c 1 2 3\n", uem),
    "a.ctm": ("a 1 0.5 0.25 the 0.9\na 1 1 2 dog\n", annotations),
    "audacity.txt": ("0.5\t1.5\tdog bark\n\\\t100\t200\n2\t2\tclick\n", annotations),
    "header.csv": (
        'Title\nfilename,onset (ms),duration,label\na.wav,500,20,"dog, big"\nb.wav,,,\n',
        annotations,
    ),
    "clock.csv": ("a.wav;0:01,5;1:02:03,25;'=dog\nb.wav;1,5;2,25;cat\n", annotations),
    "spaces.lab": ("0.5 1.5 dog 0.9\n2 3 cat 0.8\n", annotations),
    "short.TextGrid": (SHORT_GRID, annotations),
    "chronological.TextGrid": (
        '"Praat chronological TextGrid text file"\n0 9 1\n"IntervalTier" "x" 0 9\n! x:\n1 1 2 "a"\n1 2 3 ""\n',
        annotations,
    ),
    "a.eaf": (eaf_text(REFERENCE["meeting0"][:2], "speakers"), annotations),
    "raven.txt": (
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tAnnotation\n"
        "1\tWaveform 1\t61\t62.5\tb.wav\t1\twren\n",
        annotations,
    ),
    "elan.txt": (
        "A\t\t00:00:01.500\t1.5\t00:00:02.500\t2.5\t00:00:01.000\t1.0\thello\n",
        functools.partial(annotations, kind="speakers"),
    ),
    "segments.json": ('{"segments": [{"start": 0.5, "end": 2, "speaker": "A"}]}', annotations),
    "long.TextGrid": (None, functools.partial(annotations, kind="speakers")),
    "a.json": (
        '[{"start": 0.5, "end": 1, "label": "dog"}, {"start": "2", "end": 3, "label": 7}]',
        annotations,
    ),
    **{name: (text, kaldi) for name, text in KALDI.items()},
    "cmvn.txt": ("[\n 1 2 10\n 3 4 0 ]\n", cmvn),
    "cmvn.ark": (b"\0BDM \4\2\0\0\0\4\3\0\0\0" + struct.pack("<6d", 1, 2, 10, 3, 4, 0), cmvn),
    "am.mvn": (FUNASR, cmvn),
    "trials": ("label,first,second\n1 a/1.wav a/2.wav\na1\tb2\tnontarget\n", trials),
    "a.npy": (ARRAY, lambda path: open_array(path).tobytes()),
}


@pytest.mark.parametrize("examples", [100, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FILES)
def test_a_mutated_file_is_read_or_refused(tmp_path, name, examples):
    (valid, check), path, accepted = FILES[name], tmp_path / name, set()
    if valid is None:
        valid = write_annotation(
            tmp_path, "long", REFERENCE["meeting0"], 30, "textgrid", "speakers"
        ).read_text()
    valid = valid.encode() if isinstance(valid, str) else valid
    path.write_bytes(valid)
    assert outcome(check, path)

    @settings(max_examples=examples)
    @given(st.integers(0, 2**32))
    def fuzz(seed):
        path.write_bytes(mutated(valid, seed))
        accepted.add(outcome(check, path, named=str(tmp_path if name in KALDI else path)))

    fuzz()
    assert False in accepted


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.rttm", "0.5 2", "9999999 9999999"),
        ("a.json", "0.5", "9" * 5000),
        ("a.json", "0.5", "[" * 100_000),
        ("a.json", "dog", "\\ud800"),
        ("short.TextGrid", "> 2", "> " + "9" * 5000),
        ("short.TextGrid", "> 2", "> " + "[" * 100_000),
        ("cmvn.txt", "10", "1e-320"),
        ("cmvn.txt", "1 2 10", "0 0 1e-320"),
        ("am.mvn", "0.5", "1e-200"),
    ],
    ids=lambda value: value[:14],
)
def test_faults_that_once_got_through_are_refused(tmp_path, name, old, new):
    valid, check = FILES[name]
    (tmp_path / name).write_text(valid.replace(old, new))
    assert not outcome(check, tmp_path / name)


VALUES = (
    None,
    True,
    -1,
    0,
    10**400,
    1e308,
    math.nan,
    "",
    "x",
    "events",
    [],
    [1],
    ["a", "b", "c"],
    {},
    {"a": 1},
)


def altered(value, random):
    """With one value replaced, dropped or added, at any depth."""
    if not (isinstance(value, dict | list) and value) or random.random() < 0.1:
        return VALUES[random.integers(len(VALUES))]
    value = copy.copy(value)
    key = list(value)[random.integers(len(value))] if isinstance(value, dict) else random.integers(len(value))
    if (chance := random.random()) < 0.1:
        del value[key]
    elif chance < 0.15 and isinstance(value, dict):
        value[str(random.choice(["classes", "systems", "detection", "skip_overlap", "new"]))] = value[key]
    else:
        value[key] = altered(value[key], random)
    return value


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".json")])
def test_json_with_an_altered_value_is_read_or_refused(tmp_path, name):
    (valid, check), path, accepted = FILES[name], tmp_path / name, set()
    for seed in range(200):
        path.write_text(json.dumps(altered(json.loads(valid), np.random.default_rng(seed))))
        accepted.add(outcome(check, path, named=str(path)))
    assert accepted == {True, False}


def only(keys, tree):
    return {key: tree[key] for key in keys.split() if key in tree}


@pytest.mark.parametrize("kind", ["der", "events", "experiment"])
def test_altered_scores_are_compared_or_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("frametk.scoring.bootstrap.DRAWS", 10)
    # Without the parts that no comparison reads, on which most changes would be spent.
    if kind == "experiment":
        valid = read_json(run_stage_9(tmp_path, {"sond": DEAF_TO_OVERLAP}) / "results.json")
        valid = only("format_version task statement headline provenance sets", valid)
        valid["sets"] = {
            k: only("systems packed detection protocol", own) for k, own in valid["sets"].items()
        }
    else:
        scores = (score_events if kind == "events" else score_diarization)(REFERENCE, DEAF_TO_OVERLAP)
        valid = only("files protocol", scores) | dict.fromkeys(only("intervals classes", scores))
    (tmp_path / "valid.json").write_text(json.dumps(valid))
    first, accepted = _stored(tmp_path / "valid.json"), set()

    def check(path):
        if second := _stored(path):
            for pair in (([first], [second]), ([second], [second])):
                as_markdown(comparison_sections(compare(*pair)))

    @settings(max_examples=150)
    @given(st.integers(0, 2**32))
    def fuzz(seed):
        (tmp_path / "a.json").write_text(json.dumps(altered(valid, np.random.default_rng(seed))))
        accepted.add(outcome(check, tmp_path / "a.json"))

    fuzz()
    assert accepted == {True, False}


def test_an_altered_experiment_is_read_or_refused(tmp_path):
    recipe, accepted = copy_recipe("events", tmp_path), set()
    overrides = [
        "seed=1",
        "events/model=bigru",
        "corpus.exclude=[a,b]",
        "corpus.dir=/a",
        "+detect.priors.b=2",
    ]
    valid = {"format_version": 1, "overrides": overrides}

    @settings(max_examples=16)
    @given(st.integers(0, 2**32))
    def fuzz(seed):
        if seed % 2:
            stored = altered(valid, np.random.default_rng(seed))
        else:
            line = mutated(overrides[seed % 5].encode(), seed).decode(errors="replace")
            stored = valid | {"overrides": [line]}
        write_json(recipe / "exp/default/experiment.json", stored)
        accepted.add(outcome(Experiment, recipe, [], recipe))

    fuzz()
    assert accepted == {True, False}


@pytest.mark.parametrize(
    "override",
    [
        *("x" * 300 + "=1", "corpus.dir=a\0", "events/model=" + "x" * 300, "seed=" + "[" * 10**5),
        *(f"{key}={'[' * 1500}{']' * 1500}" for key in ("seed", "corpus.exclude")),
    ],
    ids=lambda override: ascii(override[:20]),
)
def test_a_wild_remembered_override_is_refused_with_its_file(tmp_path, override):
    recipe = copy_recipe("events", tmp_path)
    write_json(recipe / "exp/default/experiment.json", {"format_version": 1, "overrides": [override]})
    with pytest.raises(UserError, match=r"exp/default/experiment\.json"):
        Experiment(recipe, [], recipe)
