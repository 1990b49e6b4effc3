from pathlib import Path

import numpy as np
import pytest
from support import RATE, ROOT

from frametk.audio import write_audio
from frametk.audio.levels import levelled
from frametk.data.corpus import Reading, Utterance
from frametk.data.trials import Trial, read_trials
from frametk.errors import UserError
from frametk.experiment.corpus_script import load_corpus_script


def speakers_by_split(folder, files):
    for name in files:
        write_audio(folder / name, np.zeros(16), RATE)
    contents = load_corpus_script(ROOT, "speakers").prepare(folder, Reading())
    return {split: sorted({u.speaker for u in listed}) for split, listed in contents.speech.items() if listed}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["Ana Li/a.wav", "Dev/x/a.flac"], {"train": ["Ana_Li", "Dev"]}),
        (["wav/id1/video/00001.wav", "wav/id2/video/00001.wav"], {"train": ["id1", "id2"]}),
        (
            ["vox1_dev_wav/wav/id1/v/1.wav", "vox1_test_wav/wav/id2/v/1.wav"],
            {"train": ["id1"], "test": ["id2"]},
        ),
        (
            [
                f"LibriSpeech/{part}/{n}/7/{n}-7-0000.flac"
                for n, part in enumerate(["train-clean-5", "train-other-500", "dev-clean-2"])
            ],
            {"train": ["0", "1"], "dev": ["2"]},
        ),
        (["dev/aac/id1/v/1.wav", "dev/aac/id2/v/1.wav"], {"train": ["id1", "id2"]}),
        (["ana/2024/may/1.wav", "ana/2025/may/1.wav", "bo/wav/1.wav"], {"train": ["ana", "bo"]}),
        (["Train/a/1.wav", "Dev/b/1.wav", "Test/c/1.wav"], {"train": ["a"], "dev": ["b"], "test": ["c"]}),
    ],
)
def test_layouts(tmp_path, files, expected):
    assert speakers_by_split(tmp_path, files) == expected


@pytest.mark.parametrize(
    "files",
    [
        ["dev/aac/id1/v/1.wav", "aac/id2/v/1.wav"],  # VoxCeleb2's two archives, unpacked side by side
        ["wav/id1/v/1.wav", "aac/id2/v/1.wav"],
        ["vox1/wav/id1/v/1.wav", "vox2/dev/aac/id2/v/1.wav"],
        [f"{corpus}/{person}/sitting/1.wav" for corpus in ("ours", "theirs") for person in range(20)],
    ],
)
def test_a_corpus_is_never_taken_for_a_speaker(tmp_path, files):
    with pytest.raises(UserError, match="seems to hold many speakers"):
        speakers_by_split(tmp_path, files)


def test_a_kaldi_directory_without_splits_is_divided_by_speaker(tmp_path):
    (tmp_path / "wav.scp").write_text("".join(f"u{n} audio/{n}.wav\n" for n in range(60)))
    (tmp_path / "utt2spk").write_text("".join(f"u{n} s{n // 2}\n" for n in range(60)))
    splits = speakers_by_split(tmp_path, [f"audio/{n}.wav" for n in range(60)])
    assert {split: len(names) for split, names in splits.items()} == {"train": 24, "dev": 3, "test": 3}
    assert len(set().union(*splits.values())) == 30


def test_two_people_never_become_one(tmp_path):
    with pytest.raises(UserError, match="both be written"):
        speakers_by_split(tmp_path, ["Ana Li/a.wav", "Ana_Li/b.wav"])


UTTERANCES = [
    Utterance(f"{who}-{n}", who, Path(f"/corpus/wav/{who}/v/{n}.flac")) for who in "ab" for n in (1, 2)
]


@pytest.mark.parametrize(
    "text",
    [
        "1 a/v/1.wav a/v/2.wav\n0 a/v/1.wav b/v/1.wav\n",
        "a-1 a-2 target\r\n\r\na-1 b-1 NonTarget\r\n",
        'My trials\nlabel,first,second\n1,"wav/a/v/1.flac",a\\v\\2.wav\n,,\n0,a-1,b-1\n',
        "a-1\ta-2\t1\na-1\tb-1\t0\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_trial_lists(tmp_path, text, encoding):
    (tmp_path / "trials").write_text(text, encoding)
    assert read_trials(tmp_path / "trials", UTTERANCES) == [
        Trial(True, "a-1", "a-2"),
        Trial(False, "a-1", "b-1"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 a-1 a-2\n0 a-1 c-1", "line 2: 'c-1' is not in the corpus"),
        ("1 a-1 2.wav", "line 1: '2.wav' could be several"),
        ("yes a-1 a-2\n0 a-1 b-1", "line 1: this is not a trial"),
        ("1 a-1 a-2", "both kinds"),
    ],
)
def test_bad_trial_lists(tmp_path, text, message):
    (tmp_path / "trials").write_text(text)
    with pytest.raises(UserError, match=message):
        read_trials(tmp_path / "trials", UTTERANCES)


def test_levelling_undoes_any_gain_and_ignores_silence_and_a_knock():
    speech = np.random.default_rng(0).normal(0, 0.05, 30 * RATE).astype(np.float32)
    expected = levelled(speech, RATE)
    assert levelled(speech / 20, RATE) == pytest.approx(expected, rel=1e-4)
    longer = np.concatenate([speech, np.zeros(600 * RATE, np.float32), [1, -1] * 50], dtype=np.float32)
    assert levelled(longer, RATE)[:99] == pytest.approx(expected[:99], rel=0.02)
    assert not levelled(speech * 0, RATE).any()
