"""`frametk import funasr` on tiny checkpoints. funasr_tiny.json has FunASR's tensor names, and its outputs."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import soundfile
import torch
import yaml
from corpus_support import turns_of, write_meeting, write_short_textgrid, write_sound
from funasr_models import write_models
from support import RATE, ROOT, copy_recipe, run_through
from untrained import bursts

from frametk import load
from frametk.cli.main import main
from frametk.diarization.sond.voting import each_chunk
from frametk.formats.rttm import read_rttm
from frametk.frontend.signal import Signal
from frametk.models.sond_base import SondInputs
from frametk.timeline import total_seconds

FUNASR = json.loads((ROOT / "tests/diarization/funasr_tiny.json").read_text())
SOUND = bursts(8).astype(np.float32)[:20000] / 32768
STAGES = (0, 1, 3, 4, 5, 6, 7, 8, 10)
SLOTS = ("power_set.max_speakers=4", "power_set.max_overlap=2", "runtime.jobs=1")


@pytest.fixture
def published(tmp_path):
    return write_models(tmp_path / "funasr", FUNASR["shapes"], tiny=True)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """From two folders, as the published files come."""
    folder = write_models(tmp_path_factory.mktemp("funasr") / "sond", FUNASR["shapes"], tiny=True).parent
    (folder / "xvector").mkdir()
    for file in folder.glob("sond/sv.*"):
        shutil.move(file, folder / "xvector")
    assert main(["import", "funasr", str(folder), "-o", str(folder / "model")]) == 0
    return folder / "model"


def edit_tensors(file, changes):
    torch.save({name: own for name, own in (torch.load(file) | changes).items() if own is not None}, file)


def edit_settings(file, key, value):
    tree = yaml.safe_load(file.read_text())
    section, _, name = key.rpartition(".")
    (tree[section] if section else tree)[name] = value
    file.write_text(yaml.safe_dump(tree))


def test_it_gives_funasrs_profiles_and_logits(imported):
    diarizer = load(imported).diarizer()
    profiles, network = diarizer.embedder.pooled(np.split(SOUND, 2)), diarizer.sond.network
    np.testing.assert_allclose(profiles, FUNASR["profiles"], atol=1e-4)
    features = diarizer.embedder.inputs(Signal(SOUND, diarizer.detector.extractor, level=True))
    with torch.inference_mode():
        present = torch.ones(1, 2, dtype=torch.bool)
        inputs = SondInputs(network.encoder(features[None]), None, torch.tensor(profiles)[None], present, 2)
        np.testing.assert_allclose(network.all_logits(inputs)[0, ::5], FUNASR["logits"], atol=1e-4)


def test_every_number_is_carried_over(imported):
    def numbers(tensors):
        return torch.cat([own.flatten().float() for file in tensors for own in file.values()]).sort().values

    files = [*imported.glob("s*/weights.safetensors"), imported / "unused.safetensors"]
    theirs = numbers(map(torch.load, imported.parent.rglob("*.pth")))
    assert torch.equal(numbers(map(safetensors.torch.load_file, files)), theirs)


@pytest.mark.parametrize("frames", [5, 800, 801, 1400, 1517])
def test_chunks_that_share_their_convolutions_are_as_if_encoded_alone(imported, frames):
    encoder, features = load(imported).diarizer().sond.network.encoder, 15 + 9 * torch.randn(frames, 80)
    chunks = list(each_chunk(lambda embeddings: embeddings, encoder, features, 100, 25))
    assert [first for first, _ in chunks] == list(range(0, max(-(-frames // 8) - 75, 1), 25))
    for first, found in chunks:
        alone = encoder(features[None, 8 * first : 8 * first + 800])[0].detach()
        np.testing.assert_allclose(found, alone, atol=1e-5)


def test_it_diarizes_with_our_first_pass_or_a_given_one(published, frametk, tmp_path):
    """The checkpoint always picks the first two slots."""
    edit_tensors(published / "sond.pth", {"decoder.conv1d.bias": 100 * torch.eye(11)[3]})
    frametk("import", "funasr", published, "-o", model := tmp_path / "model")
    soundfile.write(audio := tmp_path / "a.wav", bursts(21), RATE)
    given = [(0, 4, "ana"), (4, 9, "bo"), (9, 12, "cy")]
    turns = load(model).diarize(audio, first_pass=given, speech=[(0.8, 8, ""), (9.6, 20.8, "")]).turns
    spans = [(round(turn.start, 6), round(turn.end, 6)) for turn in turns]
    assert spans == [(0.8, 8)] * 2 + [(9.6, 20.8)] * 2
    assert {turn.label for turn in load(model).diarize(audio, speech=[(1, 9, "")], num_speakers=6).turns}
    assert load(model).diarize(audio, first_pass=given, speech=[]).turns == []
    assert load(model).diarize(np.zeros(300), RATE).turns == []
    assert frametk("diarize", model, audio, "-o", tmp_path).status == 0


def test_it_runs_on_live_audio(published, frametk, tmp_path):
    edit_tensors(published / "sond.pth", {"decoder.conv1d.bias": 100 * torch.eye(11)[1]})
    frametk("import", "funasr", published, "-o", tmp_path / "model")
    model = load(tmp_path / "model")
    model.diarizer().detector.activate = lambda logits: torch.tensor([1.0, 0, 0]).expand_as(logits)
    stream = model.stream_speakers(RATE, max_speakers=1)
    assert total_seconds(stream.accept(bursts(4)) + stream.finish()) == pytest.approx(4, abs=0.1)


def test_a_tensor_that_is_left_over_is_named(published, frametk, tmp_path):
    edit_tensors(published / "sond.pth", {"ctc.weight": torch.ones(2)})
    done = frametk("import", "funasr", published, "-o", tmp_path / "model")
    assert done.status == 0 and "left over, and unknown: ctc.weight\n" in done.err
    assert "unused, as in FunASR: encoder.resnet1_bn, encoder.resnet2_bn, encoder.resnet2_dense\n" in done.err


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("sv.pth", lambda file: file.unlink(), "has no sv.pth"),
        ("sv.pth", lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
        ("sond.pth", lambda file: torch.save({"a": Trap(file.with_name("ran"))}, file), "tensors alone"),
        (
            "sond.pth",
            {"decoder.conv1d.bias": None, "x": torch.ones(1)},
            "Missing: decoder.conv1d.bias. Left over: x.",
        ),
        ("sond.pth", {"decoder.conv1d.bias": torch.ones(3)}, "shape: decoder.conv1d.bias (3,)"),
        (
            "sv.pth",
            {"decoder.resnet1_dense.bias": torch.ones(8) / 0},
            "Not finite: decoder.resnet1_dense.bias",
        ),
        ("sond.yaml", lambda file: file.write_text("!!python/object/apply:len [[]]"), "FunASR's settings"),
        ("sond.yaml", ("ci_scorer", "cosine"), "ci_scorer is 'cosine'"),
        ("sond.yaml", ("decoder_conf.filter_size", -1), "decoder_conf.filter_size is -1"),
        ("sond.yaml", ("token_list", ["0", "2", "1"]), "token_list is not a power set"),
        ("sv.yaml", ("frontend_conf.window", "hamming"), "differ in window"),
    ],
)
def test_files_that_do_not_fit_are_refused(published, frametk, name, change, message):
    if callable(change):
        change(published / name)
    elif isinstance(change, dict):
        edit_tensors(published / name, change)
    else:
        edit_settings(published / name, *change)
    done = frametk("import", "funasr", published, "-o", published.with_name("model"))
    assert done.status == 1 and message in done.err
    assert list(published.parent.iterdir()) == [published] and not (published / "ran").exists()


def test_a_folder_with_files_is_not_replaced(published, frametk):
    done = frametk("import", "funasr", published, "-o", published)
    assert done.status == 1 and "exists already" in done.err and len(list(published.iterdir())) == 4


@pytest.mark.slow
def test_the_export_gives_funasrs_logits(imported, frametk, tmp_path):
    assert frametk("export", imported, "-o", tmp_path).status == 0
    diarizer, sound = load(imported).diarizer(), bursts(16).astype(np.float32) / 32768
    features = diarizer.embedder.inputs(Signal(sound, diarizer.embedder.extractor))[None]
    (embeddings,) = onnxruntime.InferenceSession(tmp_path / "sond_encoder.onnx").run(
        None, {"features": features.numpy()}
    )
    inputs = {
        "voices": torch.ones(1, 200, 3),
        "profiles": torch.randn(1, 4, 8),
        "present": torch.arange(4)[None] < 2,
    }
    arrays = {name: own.numpy() for name, own in inputs.items()} | {"embeddings": embeddings}
    (found,) = onnxruntime.InferenceSession(tmp_path / "sond.onnx").run(None, arrays)
    network = diarizer.sond.network
    expected = network.all_logits(SondInputs(network.encoder(features), **inputs, max_overlap=2))
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4)


@pytest.fixture
def corpus(tmp_path):
    for split in ("train", "dev", "test"):
        write_meeting(tmp_path / "corpus" / split, split)
    return f"corpus.dir={tmp_path / 'corpus'}"


@pytest.mark.parametrize("choice", [("sond/model=paper",), ("sond.decoding=funasr",)])
@pytest.mark.slow
def test_the_meetings_recipe_fine_tunes_it(imported, corpus, frametk, tmp_path, choice):
    recipe = copy_recipe("meetings", tmp_path)
    short = ("osd.train.steps=0", "sond.train={steps:2,batch_size:2,chunk_seconds:2,evaluations:1}")
    run_through(frametk, recipe, STAGES, corpus, f"start_from={imported}", *choice, *short, *SLOTS)
    before = load(imported).diarizer().sond.network.state_dict()
    trained = torch.load(recipe / "exp/default/stages/sond/checkpoint.pt")["weights"]
    assert all(
        not torch.equal(trained[name], before[name]) for name in ("encoder.stem.weight", "head.weight")
    )
    assert torch.equal(trained["encoder.stem_norm.running_mean"], before["encoder.stem_norm.running_mean"])
    tuned = load(recipe / "exp/default/model").diarizer()
    assert not tuned.analysis.wccn and not tuned.embedder.extractor.settings.levelled


@pytest.mark.slow
def test_the_alimeeting_recipe_follows_funasrs_protocol(published, frametk, tmp_path):
    """This checkpoint always picks the first slot, so that gets the reference's speech: 5.5 s and 1 s."""
    edit_tensors(published / "sond.pth", {"decoder.conv1d.bias": 100 * torch.eye(11)[1]})
    frametk("import", "funasr", published, "-o", tmp_path / "model")
    recipe = copy_recipe("alimeeting", tmp_path)
    for part in ("Train", "Eval", "Test"):
        folder, turns = tmp_path / f"corpus/{part}_Ali_far", turns_of(f"{part}A", f"{part}B")
        write_sound(folder / f"audio_dir/{part}.wav", turns)
        tiers = {name: [(*turn[:2], "words") for turn in turns if turn.label == name] for *_, name in turns}
        write_short_textgrid(folder / f"textgrid_dir/{part}.TextGrid", tiers)
    local = (f"corpus.dir={tmp_path / 'corpus'}", *SLOTS)
    run_through(frametk, recipe, STAGES, "+protocol=funasr", f"start_from={tmp_path / 'model'}", *local)
    stages = recipe / "exp/default/stages"
    turns = read_rttm(stages / "decode/sets/test/sond_given_inputs.rttm")["Test"]
    assert [time for turn in turns for time in turn[:2]] == pytest.approx([0.5, 6, 6.5, 7.5], abs=0.041)
    tuned = json.loads((stages / "decode/tuned.json").read_text())
    assert all(tuned["oracle"]["sond_given_inputs"].values()) and not (stages / "evidence").exists()
