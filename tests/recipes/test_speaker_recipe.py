"""The speaker recipe at a small size, and `identify` and `embed` with its packed model."""

import json
import shutil

import kaldi_native_fbank as kaldi
import numpy as np
import pytest
import soundfile
import torch
from support import RATE, copy_recipe, export_embedder, run_sh, run_through
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from frametk.audio import read_audio, write_audio
from frametk.data.lists import read_utterances
from frametk.frontend.extractor import FeatureExtractor
from frametk.frontend.signal import Signal
from frametk.models.convnet import ConvNet
from frametk.models.network import Shape
from frametk.packing.packed import open_embedder

CPU = torch.device("cpu")
STAGES = (0, 1, 2, 3, 5, 8, 9, 10)
TINY = ("speaker.train.steps=4", "speaker.train.batch_size=8", "speaker.train.evaluations=1")


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = copy_recipe("speaker", tmp_path_factory.mktemp("speaker"))
    small = ("speaker.train.steps=150", "speaker.train.batch_size=24", "speaker.train.evaluations=1")
    run_sh(folder, "corpus.options.sentences_per_voice=5", "speaker.speeds=[1.0]", *small)
    return folder


@pytest.fixture
def model(recipe):
    return recipe / "exp/default/model"


@pytest.fixture
def unseen(recipe):
    """The folders of speakers who were not trained on."""
    return sorted((recipe / "exp/default/stages/download/test").iterdir())


def results_of(recipe, name="default"):
    return json.loads((recipe / "exp" / name / "results.json").read_text())


def lines(done):
    return [line.split("\t") for line in done.out.splitlines()]


def test_it_learns_both_tasks_and_shows_its_filters(recipe):
    results = results_of(recipe)
    assert results["sets"]["test"]["identification"]["utterance_error"] < 20  # chance is 98
    assert results["sets"]["test"]["verification"]["eer"] < 15
    assert (
        np.abs(np.subtract(results["filters"]["learned_hertz"], results["filters"]["start_hertz"])).max() > 10
    )
    assert "Dead filters" in (recipe / "exp/default/RESULTS.md").read_text()
    board = EventAccumulator(str(recipe / "exp/default/stages/speaker/tensorboard")).Reload()
    assert set(board.Tags()["images"]) == {"filters/bands", "filters/response", "filters/activity"}


def test_utterances_are_split_in_order_and_unseen_speakers_are_unseen(recipe):
    names = ("train", "known_dev", "known_test", "dev", "test")
    sets = {name: read_utterances(recipe / "exp/default/stages/voices" / name) for name in names}
    assert [{u.id[-1] for u in sets[name]} for name in names[:3]] == [set("012"), {"3"}, {"4"}]
    people = [{u.speaker for u in sets[name]} for name in ("train", "dev", "test")]
    assert sum(map(len, people)) == len(set().union(*people))


def test_one_command_names_new_files_as_the_results_did(recipe, model, frametk):
    rows = json.loads((recipe / "exp/default/stages/decode/sets/test/identified.json").read_text())
    files = [recipe / "exp/default/stages/download/train" / row["speaker"] / "004.wav" for row in rows]
    named = lines(frametk("identify", model, *files))
    assert [path for path, _, _ in named] == list(map(str, files))
    same = [
        (float(score), row["score"])
        for (_, name, score), row in zip(named, rows, strict=True)
        if name == row["named"]
    ]
    assert len(same) > 0.8 * len(rows)  # the packed model also knows dev's and test's people
    assert np.abs(np.diff(same)).max() < 0.01


def test_new_people_are_enrolled_without_training(model, unseen, frametk, tmp_path):
    shutil.copytree(unseen[0], tmp_path / "people/Ana Li", ignore=shutil.ignore_patterns("004.wav"))
    shutil.copy(unseen[1] / "000.wav", tmp_path / "people/王芳.wav")
    command = (
        "identify",
        model,
        unseen[0] / "004.wav",
        unseen[1] / "004.wav",
        "--enroll",
        tmp_path / "people",
        "--only-enrolled",
    )
    assert [name for _, name, _ in lines(frametk(*command))] == ["Ana_Li", "王芳"]
    assert {name for _, name, _ in lines(frametk(*command, "--threshold", 1))} == {"<unknown>"}


def test_bad_and_silent_files_get_no_name_and_stop_no_other(model, unseen, frametk, tmp_path):
    write_audio(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    done = frametk("identify", model, tmp_path / "silent.wav", tmp_path / "gone.wav", unseen[0] / "000.wav")
    assert (done.status, len(lines(done))) == (1, 1)
    assert "silent.wav is silent" in done.err
    assert "is a speaker model" in frametk("diarize", model, unseen[0], "-o", tmp_path).err


def test_embeddings_survive_any_format_and_level(model, unseen, frametk, tmp_path):
    source = unseen[0] / "000.wav"
    soundfile.write(tmp_path / "stereo.flac", np.stack([read_audio(source, 44100)] * 2, axis=1), 44100)
    soundfile.write(tmp_path / "quiet.wav", read_audio(source, RATE) / 20, RATE, "FLOAT")
    soundfile.write(tmp_path / "lossy.mp3", read_audio(source, 22050), 22050)
    shutil.copy(unseen[1] / "000.wav", tmp_path / "other.wav")
    assert frametk("embed", model, source, tmp_path, "-o", tmp_path / "out").status == 0
    cosines = {
        path.stem: np.load(path) @ np.load(tmp_path / "out/000.npy")
        for path in (tmp_path / "out").glob("*.npy")
    }
    assert cosines.pop("other") < 0.9 < 0.97 < min(cosines.values())
    assert (len(cosines), cosines["000"]) == pytest.approx((4, 1))


@pytest.fixture
def small_corpus(unseen, tmp_path):
    for folder in unseen[:5]:
        shutil.copytree(folder, tmp_path / "corpus" / folder.name)
    return tmp_path / "corpus"


@pytest.mark.slow
def test_mixed_formats_and_utterances_around_the_training_window(small_corpus, frametk, tmp_path):
    tone = np.sin(np.arange(RATE) * 0.1) / 4
    for samples in (3199, 3200, 3201):
        write_audio(small_corpus / f"tone{samples}/0.wav", tone[:samples], RATE)
    first = next(small_corpus.glob("*/001.wav"))
    soundfile.write(first, np.stack([read_audio(first, 8000)] * 2, axis=1), 8000, "FLOAT")
    recipe = copy_recipe("speaker", tmp_path)
    small = ("speaker/model=sincnet_compact", "speaker.model.filters=4", "speaker.model.sinc_stride=8")
    run_through(frametk, recipe, STAGES, f"corpus.dir={small_corpus}", *small, *TINY)
    trained = read_utterances(recipe / "exp/default/stages/voices/train")
    assert {"tone3199", "tone3200", "tone3201"} <= {utterance.speaker for utterance in trained}
    assert list(results_of(recipe)["sets"]["test"]) == ["identification"]
    assert "Verification is not measured" in results_of(recipe)["statement"]


@pytest.mark.slow
def test_a_test_folder_of_the_same_people_is_the_identification_set(model, small_corpus, frametk, tmp_path):
    for path in sorted(small_corpus.glob("*/*.wav")):
        split = "test" if path.stem == "001" else "train"
        write_audio(tmp_path / "split" / split / path.parent.name / path.name, read_audio(path, RATE), RATE)
    recipe = copy_recipe("speaker", tmp_path)
    run_through(frametk, recipe, STAGES, f"corpus.dir={tmp_path / 'split'}", f"speaker.from={model}")
    rows = json.loads((recipe / "exp/default/stages/decode/sets/test/identified.json").read_text())
    assert [row["utterance"][-3:] for row in rows] == ["001"] * 5
    assert results_of(recipe)["sets"]["test"]["identification"]["utterance_error"] <= 20


@pytest.mark.slow
def test_a_trial_lists_speakers_stay_out_of_training(model, small_corpus, frametk, tmp_path):
    one, other = sorted(folder.name for folder in small_corpus.iterdir())[:2]
    (tmp_path / "trials").write_text(f"1 {one}/000.wav {one}/001.wav\n0 {one}/000.wav {other}/000.wav\n")
    recipe = copy_recipe("speaker", tmp_path)
    overrides = (
        f"corpus.dir={small_corpus}",
        f"verification.trials={tmp_path / 'trials'}",
        f"start_from={model}",
    )
    run_through(frametk, recipe, STAGES, *overrides, *TINY)
    assert {one, other}.isdisjoint(
        u.speaker for u in read_utterances(recipe / "exp/default/stages/voices/train")
    )
    verified = results_of(recipe)["sets"]["test"]["verification"]
    assert (verified["trials"], verified["eer"]) == (2, 0)


def test_fine_tuning_that_gains_nothing_leaves_the_embedder_as_it_was(model, small_corpus, frametk, tmp_path):
    recipe = copy_recipe("speaker", tmp_path)
    run_through(
        frametk,
        recipe,
        STAGES[:5],
        f"corpus.dir={small_corpus}",
        f"start_from={model}",
        "speaker.train.steps=0",
    )
    kept = recipe / "exp/default/stages/speaker/model/weights.safetensors"
    assert kept.read_bytes() == (model / "speaker/weights.safetensors").read_bytes()


def test_an_onnx_embedder_gets_wespeakers_features(unseen, frametk, tmp_path):
    torch.manual_seed(0)
    network = ConvNet(Shape(RATE, 1, 80), [[4, 2, 2]], 16, [1], embedding_size=8).eval()
    embedder = open_embedder(export_embedder(network, tmp_path / "model.onnx").parent, CPU, trust_code=False)
    samples = read_audio(unseen[0] / "000.wav", RATE)
    samples += np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype(np.float32)

    options = kaldi.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, "hamming", 80
    fbank = kaldi.OnlineFbank(options)
    fbank.accept_waveform(RATE, (samples * 32768).tolist())
    window = torch.tensor(np.array([fbank.get_frame(frame) for frame in range(50, 200)]))
    expected = torch.nn.functional.normalize(network((window - window.mean(dim=0))[None]).mean(dim=1))[0]

    frames = embedder(Signal(samples, FeatureExtractor(embedder.extractor.settings)))
    assert frames[embedder.grid.frames_before(1.24)] == pytest.approx(expected.detach().numpy(), abs=2e-3)
    assert embedder.pooled([samples[8000:32240]])[0] == pytest.approx(expected.detach().numpy(), abs=1e-4)
    assert frametk("embed", tmp_path / "model.onnx", unseen[0], "-o", tmp_path / "out").status == 0
    assert "knows nobody" in frametk("identify", tmp_path / "model.onnx", unseen[0]).err
    shutil.copy(unseen[0] / "000.wav", tmp_path / "sound.onnx")
    assert "embedder in ONNX format" in frametk("identify", tmp_path / "sound.onnx", unseen[0]).err
