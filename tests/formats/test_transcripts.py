"""Reading transcripts, giving their words to speakers, and writing them with none lost."""

import contextlib
import json

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frametk.diarization.attribution import attributed
from frametk.errors import UserError
from frametk.formats.cues import Cue, Word
from frametk.formats.subtitles import readable_text, subtitle_text
from frametk.formats.transcripts import as_cues, read_transcript, transcripts_in
from frametk.timeline import Turn

TURNS = [Turn(0, 2, "A"), Turn(2.2, 4, "B"), Turn(8, 9, "A")]
WORDS = [("Hello", 0.5, 1), ("there,", 1, 1.9), ("good", 2.3, 3), ("day.", 3, 3.5)]
SEGMENT = {"start": 0.5, "end": 3.5, "text": " Hello there, good day."}


def timed(words, space=""):
    return [{"word": space + word, "start": start, "end": end} for word, start, end in words]


def said(transcript, turns=TURNS):
    return [(c.start, c.end, c.speaker, c.text) for c in attributed(as_cues(transcript), turns, 10, "a.wav")]


def saved(folder, name, text, encoding="utf-8"):
    (path := folder / name).parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "content",
    [
        {"segments": [SEGMENT | {"words": timed(WORDS, " ")}]},
        {"segments": [SEGMENT | {"words": timed(WORDS), "speaker": "SPEAKER_00"}]},
        [{"words": timed(WORDS)}],
        [SEGMENT | {"start": None, "words": timed(WORDS)}],
        {"chunks": [{"text": f" {word}", "timestamp": times} for word, *times in WORDS]},
        {
            "transcription": [
                {"text": f" {w}", "offsets": {"from": a * 1000, "to": b * 1000}} for w, a, b in WORDS
            ]
        },
        {
            "text": SEGMENT["text"],
            "segments": [SEGMENT],
            "words": timed((w.strip(",."), *t) for w, *t in WORDS),
        },
        "".join(f"a 1 {start} {end - start:.2f} {word}\n" for word, start, end in WORDS),
    ],
)
def test_each_recognisers_words_are_split_where_the_speaker_changes(content, tmp_path):
    name, text = ("a.ctm", content) if isinstance(content, str) else ("a.json", json.dumps(content))
    assert said(saved(tmp_path, name, text)) == [
        (0.5, 1.9, "A", "Hello there,"),
        (2.3, 3.5, "B", "good day."),
    ]


def test_words_without_times_or_in_silence_stay():
    words = [*timed(WORDS[:2]), {"word": "42"}, *timed(WORDS[2:]), {"word": "7", "start": float("nan")}]
    later = [{"start": 7, "end": 7.2, "text": "Hm"}, {"text": "Bye"}]
    assert said({"segments": [{"start": 0.5, "end": 3.5, "words": words}, *later]}) == [
        (0.5, 1.9, "A", "Hello there,"),
        (2.3, 3.5, "B", "42 good day. 7"),
        (7, 7.2, "A", "Hm"),
        (7.2, 7.2, "A", "Bye"),
    ]


@pytest.mark.parametrize("text", [{"text": "你好。谢谢"}, {}])
def test_chinese_gains_no_spaces(text):
    words = timed([("你", 0.5, 1), ("好。", 1, 1.9), ("谢", 2.3, 3), ("谢", 3, 3.5)])
    assert [own[2:] for own in said([text | {"words": words}])] == [("A", "你好。"), ("B", "谢谢")]


def test_a_speaker_keeps_their_words_through_an_overlap():
    words = timed([("one", 0, 1), ("two", 1.1, 1.5), ("three", 2, 3)])
    turns = [Turn(0, 1.45, "B"), Turn(1, 1.6, "A"), Turn(1.7, 3, "B")]
    assert said([{"words": words}], turns) == [(0, 3, "B", "one two three")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            [SEGMENT, SEGMENT | {"start": 60, "end": 65}],
            "a.wav lasts 10 s, but its transcript runs to 65 s",
        ),
        ([SEGMENT | {"start": 5.5, "end": 6.5}], "a.wav has no speech where most"),
        ({"text": "Hello"}, "has no segments"),
        ([{"text": "Hello"}], "has no times"),
        ([{"start": 1, "end": 2, "label": "A"}], "has times but no text"),
        ([SEGMENT | {"start": "soon"}], "segment 1: 'soon' is not a time"),
    ],
)
def test_a_wrong_transcript_gets_one_message(content, message):
    with pytest.raises(UserError, match=message):
        said(content)


def test_another_recording_of_the_same_length_is_known_by_its_pauses():
    def words(seconds):
        return [Cue(at, at + 0.5, [Word((at, at + 0.5), "word")]) for at in seconds]

    turns = [Turn(start, start + 3, "A") for start in range(0, 200, 4)]
    assert len(attributed(words(at for at in range(200) if at % 4 < 3), turns, 200, "a.wav")) == 150
    with pytest.raises(UserError, match="pauses in other places"):
        attributed(words(at for at in range(200) if at % 5 < 3), turns, 200, "a.wav")


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_subtitles_lose_their_styling_and_nothing_else(tmp_path, ending, encoding):
    srt = "1\n00:00:00,500 --> 00:00:01,900\n<i>Café</i> <unk> {x} a < b\nC:\\new\n\n"
    srt += "2\n0:00:02.3 --> 0:00:03.5\nRoom\n42\n"
    vtt = (
        "WEBVTT\n\nNOTE hi\n\nfirst\n00:00.500 --> 00:01.900 align:start\n"
        "<v Bo>Café &lt;unk&gt; {x} a &lt; b\nC:\\new\n\n"
        "NOTE\nnot said\n\nsecond\n00:02.300 --> 00:03.500\nRoom<00:03.000><c> 42</c>\n"
    )
    for name, text in (("a.srt", srt), ("a.vtt", vtt)):
        assert said(saved(tmp_path, name, text.replace("\n", ending), encoding)) == [
            (0.5, 1.9, "A", "Café <unk> {x} a < b C:\\new"),
            (2.3, 3.5, "B", "Room 42"),
        ]


def test_written_markup_is_text():
    cues = [Cue(1, 2, [Word(None, "<b>x</b> & y")], "A>"), Cue(3661, 3661, [Word(None, "z")], "A>")]
    assert "00:00:01.000 --> 00:00:02.000\n<v A&gt;>&lt;b&gt;x&lt;/b&gt; &amp; y\n" in subtitle_text(
        cues, "vtt"
    )
    first, second = pysubs2.SSAFile.from_string(subtitle_text(cues, "srt"))
    assert (first.plaintext.replace("\u2060", ""), second.end) == ("A>: <b>x</b> & y", 3_662_000)
    assert readable_text(cues) == "[00:00:01] A>: <b>x</b> & y z\n"


def test_a_folder_gives_each_recording_its_richest_transcript(tmp_path):
    for name in ("my call.json", "b.wav.json", "mon/audio.json", "tue/audio.json"):
        saved(tmp_path, name, json.dumps([SEGMENT | {"text": name}]))
    saved(tmp_path, "my call.srt", "not read")
    of = transcripts_in(tmp_path, None, for_one=False)
    assert [of(name)[0].text for name in ("my_call", "b", "tue-audio")] == [
        "my call.json",
        "b.wav.json",
        "tue/audio.json",
    ]
    for name, message in (("audio", "are both transcripts"), ("c", "no transcript of 'c'")):
        with pytest.raises(UserError, match=message):
            of(name)


PIECES = [
    "<b>",
    "</i>",
    "<v A>",
    "{\\an8}",
    "\\N",
    "-->",
    "00:00:01,000",
    "&amp;",
    "%41",
    "NOTE",
    "7",
    "好",
    " ",
    "\n",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text("aB.<>&{}é", max_size=3), max_size=6).map("".join)
TIME = st.none() | st.floats(0, 4)


@given(st.lists(st.lists(st.tuples(TEXT, TIME, TIME), max_size=5), max_size=4), st.booleans())
def test_no_word_is_lost_from_reading_to_writing(tmp_path_factory, segments, has_text):
    content = [
        {"start": at, "end": at + 1, "words": timed(own), "text": " ".join(w[0] for w in own) * has_text}
        for at, own in enumerate(segments)
    ]
    cues = attributed(as_cues({"segments": content}), TURNS, 10, "a.wav")
    assert "".join("".join(c.text for c in cues).split()) == "".join(
        "".join(w[0] for s in segments for w in s).split()
    )
    for kind, start in (("srt", "{}: "), ("vtt", "")):
        path = saved(tmp_path_factory.getbasetemp(), f"fuzzed.{kind}", subtitle_text(cues, kind))
        assert sorted(c.text for c in read_transcript(path)) == sorted(
            start.format(c.speaker) + c.text for c in cues
        )


KEYS = st.sampled_from(
    ["segments", "chunks", "words", "word", "text", "start", "end", "timestamp", "offsets"]
)
JSON = st.recursive(
    st.none() | st.floats() | TEXT, lambda own: st.lists(own, max_size=3) | st.dictionaries(KEYS, own)
)
LINES = st.lists(TEXT | st.sampled_from(["0:00:01,5 --> 0:00:02,5", "99:99.9 --> 0:00.0", "a 1 0.5 1 hi"]))


@given(
    st.tuples(st.just("json"), JSON.map(json.dumps))
    | st.tuples(st.sampled_from(["srt", "vtt", "ctm"]), LINES.map("\n".join))
)
def test_any_file_gives_words_or_a_message(tmp_path_factory, file):
    with contextlib.suppress(UserError):
        assert all(
            text for *_, text in said(saved(tmp_path_factory.getbasetemp(), f"any.{file[0]}", file[1]))
        )
