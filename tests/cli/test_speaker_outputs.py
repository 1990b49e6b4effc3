"""What `diarize` writes about turns, speakers and words."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import RATE
from untrained import bursts, pack_diarizer

import frametk as package
from frametk.diarization.decoding import SpeakerScores, one_at_a_time
from frametk.formats.annotations import read_annotations
from frametk.timeline import spans_with_voices, total_seconds


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return pack_diarizer(tmp_path_factory.mktemp("model"))


@pytest.fixture
def diarize(model, frametk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        soundfile.write(f"{name}.wav", bursts(4, seed=seed), RATE)
    return lambda line: frametk("diarize", model, *line.split(), "--nj", 1)


def test_json_and_csv_hold_the_turns_of_the_api_and_can_be_scored(model, diarize):
    found = package.load(model, jobs=1).diarize("a.wav", num_speakers=3)
    for kind in ("json", "csv"):
        assert diarize(f"a.wav --num-speakers 3 -o {kind} --format {kind}").status == 0
        assert read_annotations(Path(kind), "speakers")["a"] == [
            pytest.approx(t, abs=1e-3) for t in found.turns
        ]
    written = json.loads(Path("json/a.json").read_text())
    for rows in (written["segments"], csv.DictReader(Path("csv/a.csv").read_text().splitlines())):
        assert [float(row["confidence"]) for row in rows] == pytest.approx(found.confidences, abs=1e-4)
    assert len(written["speakers"]) > 1
    for name, speaker in written["speakers"].items():
        times = np.arange(0, 4, 0.0005)
        active = np.array([(t.start <= times) & (times < t.end) for t in found.turns])
        own = active[[t.label == name for t in found.turns]]
        expected = len(own), own.sum() / 2000, (own.any(axis=0) & (active.sum(axis=0) > 1)).sum() / 2000
        assert (speaker["turns"], speaker["seconds"], speaker["overlap_seconds"]) == pytest.approx(
            expected, abs=0.01
        )
        assert np.linalg.norm(speaker["embedding"]) == pytest.approx(1, abs=1e-4)


def test_exclusive_turns_cover_the_same_speech(model, diarize):
    plain, alone = (
        package.load(model).diarize("a.wav", num_speakers=3, exclusive=own).turns for own in (False, True)
    )
    assert spans_with_voices(plain, 2) and not spans_with_voices(alone, 2)
    assert total_seconds(alone) == pytest.approx(total_seconds(spans_with_voices(plain, 1)))


def test_an_overlap_goes_whole_to_the_likelier_speaker():
    activity, scores = (
        np.array([[1, 0], [1, 1], [1, 1], [0, 0]], bool),
        np.array([[9, 0], [5, 4], [2, 6], [0, 9]]),
    )
    assert one_at_a_time(activity, scores).tolist() == [[1, 0], [0, 1], [0, 1], [0, 0]]


def test_confidence_follows_the_voices_and_the_lead_over_a_silent_speaker():
    scores = SpeakerScores(
        np.array([[0.5, 0.5], [0.6, 0.5], [0.2, 0.6]]), np.array([[0.8, 0], [1, 0], [0.9, 0.6]])
    )
    activity = np.array([[1, 0], [1, 0], [1, 1]], bool)
    assert scores.confidence(activity, False)[activity] == pytest.approx(
        [0.4, 1 / (1 + np.exp(-1)), 0.6, 0.9]
    )


def test_a_name_is_no_formula_and_its_score_is_shown(diarize):
    Path("people").mkdir()
    Path("b.wav").rename("people/=cmd().wav")
    done = diarize("a.wav --num-speakers 1 --enroll people --enroll-threshold -1 --format csv")
    assert {row["label"] for row in csv.DictReader(done.out.splitlines())} == {"'=cmd()"}
    assert "=cmd() is enrolled, at a cosine of" in done.err


def test_linked_results_are_done_only_for_the_same_company(diarize):
    def run(files, threshold=-1):
        done = diarize(f"{files} -o out --link --num-speakers 1 --enroll-threshold {threshold}")
        return done.err, [own[0].label for own in read_annotations(Path("out"), "speakers").values()]

    assert run("b.wav a.wav")[1] == ["speaker1", "speaker1"]
    assert run("c.wav b.wav", 1)[1] == ["speaker1", "speaker1", "speaker2"]
    assert "2 done already" in run("b.wav c.wav", 1)[0]
    log, names = run("c.wav a.wav b.wav", 1)
    assert "Wrote 3 of 3" in log and names == ["speaker1", "speaker2", "speaker3"]
    Path("out/c.rttm").unlink()
    assert run("a.wav b.wav c.wav", 1)[1] == names
    Path("a.wav").write_text("no longer audio")
    assert run("a.wav b.wav c.wav", 1)[1][1:] == ["speaker1", "speaker2"]


def test_a_transcript_gets_speakers_and_an_edit_of_it_is_noticed(diarize):
    for text in ("Hello", "Goodbye"):
        Path("words.json").write_text(json.dumps({"segments": [{"start": 0, "end": 4, "text": text}]}))
        assert (
            diarize("a.wav --transcript words.json --num-speakers 1").out == f"[00:00:00] speaker1: {text}\n"
        )
        diarize("a.wav --transcript words.json --num-speakers 1 -o out --format srt")
        assert Path("out/a.srt").read_text() == f"1\n00:00:00,000 --> 00:00:04,000\nspeaker1: {text}\n\n"
    done = diarize("a.wav --transcript words.json --num-speakers 1 --format json")
    assert json.loads(done.out)["segments"] == [{"start": 0, "end": 4, "speaker": "speaker1", "text": text}]


def test_channels_name_their_speakers_and_mono_is_refused(model, diarize):
    stereo = np.zeros((8 * RATE, 2), np.int16)
    stereo[: 3 * RATE, 1], stereo[5 * RATE :, 0] = bursts(3), bursts(3, seed=1)
    soundfile.write("call.wav", stereo, RATE)
    done = diarize("call.wav a.wav --channel-speakers -o out")
    assert done.status == 1 and "a.wav has one channel" in done.err
    turns = read_annotations(Path("out"), "speakers")["call"]
    assert {(turn.label, turn.start > 4) for turn in turns} == {("speaker2", False), ("speaker1", True)}
    found = package.load(model).diarize(stereo.T, RATE, channel_speakers=True)
    assert found.turns == [pytest.approx(turn, abs=2e-3) for turn in turns]
    for samples in (0, 300, 2000):
        assert (
            package.load(model).diarize(np.zeros((samples + 65, 2)), RATE, channel_speakers=True).turns == []
        )


def test_clustering_is_swapped_for_one_command(model, diarize, monkeypatch):
    from frametk.diarization.first_pass import SoloSpeech

    used, profiles = [], SoloSpeech.profiles
    monkeypatch.setattr(
        SoloSpeech,
        "profiles",
        lambda own, kind, *rest: used.append(kind.spec["_target_"]) or profiles(own, kind, *rest),
    )
    for option in ("--clustering vbx", "--clustering vbx", ""):
        assert diarize(f"a.wav -o out {option}").status == 0
    assert used == ["vbx", "centroid"]


@pytest.mark.parametrize("kind", ["json", "csv", "srt", "vtt", "txt"])
def test_silence_is_written_in_every_format(diarize, kind):
    soundfile.write("a.wav", np.zeros(RATE), RATE)
    done = diarize(f"a.wav --format {kind} --link --exclusive")
    assert done.status == 0 and "speaker1" not in done.out and "Found no speech" in done.err
