"""Pretrained encoders as front ends. Each family has a tiny one with random weights, so nothing is downloaded."""

import json
import pickle
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from broken_runs import TINY
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, ROOT, config_of, copy_recipe, run_stages, run_through
from torch.nn.functional import layer_norm, pad
from untrained import CONVNET, bursts

from frametk import UserError, load
from frametk.data.arrays import open_array
from frametk.experiment.experiment import Experiment
from frametk.models import hub
from frametk.models.network import Shape
from frametk.models.ssl_encoder import SslEncoder
from frametk.models.ssl_network import on_encoder
from frametk.training.encoded import require_room, store_recording, stored_batches

SOUND = torch.from_numpy(bursts(4) / 32768).float()
WIDTH, DEPTH = 16, 3
SIZES = {"hidden_size": WIDTH, "num_hidden_layers": DEPTH, "num_attention_heads": 2, "intermediate_size": 16}
SIZES |= {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
LARGE_STYLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
WHISPER = {"d_model": WIDTH, "encoder_layers": DEPTH, "decoder_layers": 1, "max_source_positions": 300}
WHISPER |= {f"{side}coder_{key}": 2 for side in ("en", "de") for key in ("attention_heads", "ffn_dim")}
MODELS = {
    "wav2vec2": ("Wav2Vec2ForCTC", SIZES),
    "hubert": ("HubertModel", SIZES | LARGE_STYLE),
    "wavlm": ("WavLMModel", SIZES),
    "whisper": ("WhisperForConditionalGeneration", WHISPER),
}
FLOAT32 = replace(config_of("events").runtime, precision="float32", device="cpu")
EVENT_STAGES = (0, 1, 3, 4, 6, 8, 9, 10)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """By family: the folder that transformers saves, and its model and preprocessor."""
    found = {}
    for family, (name, sizes) in MODELS.items():
        torch.manual_seed(0)
        kind, folder = getattr(transformers, name), tmp_path_factory.mktemp(family)
        model = kind(kind.config_class(**sizes)).eval()
        for weight in model.parameters():  # or each layer would change its input very little
            weight.data.add_(0.2 * torch.randn_like(weight))
        if family == "whisper":
            audio = transformers.WhisperFeatureExtractor(chunk_length=6)
        else:
            audio = transformers.Wav2Vec2FeatureExtractor(do_normalize=family != "wavlm")
        model.save_pretrained(folder)
        if family != "hubert":  # as when only the model is saved
            audio.save_pretrained(folder)
        found[family] = folder, model, audio
    return found


def encoder_in(folder, **settings):
    encoder = SslEncoder(RATE, str(folder), **settings).requires_grad_(False)
    encoder.load_pretrained()
    return encoder


def copied(published, family, folder, **config):
    folder = shutil.copytree(published[family][0], folder / family)
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | config))
    return folder


def weights_of(experiment, part="frames"):
    return safetensors.torch.load_file(experiment / "model" / part / "weights.safetensors")


@pytest.fixture
def encoded_seconds(monkeypatch):
    """Of each call of any encoder."""
    seconds, encode = [], SslEncoder.encode_whole
    monkeypatch.setattr(
        SslEncoder,
        "encode_whole",
        lambda self, rows: seconds.append(rows.numel() / RATE) or encode(self, rows),
    )
    return seconds


@pytest.mark.parametrize("layers", [[0], [0, 2], [1, 3]])
@pytest.mark.parametrize("family", MODELS)
@torch.no_grad()
def test_frames_are_the_hidden_states_of_transformers(published, family, layers):
    folder, model, audio = published[family]
    encoder = encoder_in(folder, layers=layers, piece_seconds=6)
    samples = torch.from_numpy(bursts(6) / 32768).float()[: 96000 if family == "whisper" else 32080]
    (inputs,) = audio(samples.numpy(), sampling_rate=RATE, return_tensors="pt").values()
    if family == "whisper":  # transformers pads the audio for its first and last spectra
        stack, samples = model.model.encoder, pad(samples[None], (200, 200), "reflect")[0, :-160]
        last, found = stack.layers[-1], encoder.encode_whole(samples[None])[0]
    else:
        stack, found = model.base_model, encoder(samples)
        last = stack.encoder.layers[-1]
    top = []  # as it leaves its layer, before any normalisation of the whole stack's output
    with last.register_forward_hook(lambda *call: top.append(call[2])):
        states = [*stack(inputs, output_hidden_states=True).hidden_states[:-1]]
    states.append(top[0][0] if isinstance(top[0], tuple) else top[0])
    expected = torch.cat([layer_norm(states[layer][0], [WIDTH]) for layer in layers], dim=1)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", MODELS)
def test_a_frame_lies_in_the_middle_of_the_samples_that_it_hears(published, family):
    encoder = encoder_in(published[family][0], layers=[0], piece_seconds=1)
    model, samples = encoder.transformer, SOUND.clone().requires_grad_()
    # Without the parts that look further: the convolution that gives positions, and statistics over the piece.
    encoder.resolved["config"]["do_normalize"] = False
    if family != "whisper":
        model.encoder.pos_conv_embed.forward = torch.zeros_like
        model.feature_extractor.conv_layers[0].layer_norm = torch.nn.Identity()
    else:
        samples = (0.1 * torch.randn(len(SOUND))).requires_grad_()  # which stays above the spectrum's floor
    frames = encoder(samples)
    for frame in (3, 54, 55, 56, 101, 150, len(frames) - 3):
        (gradient,) = torch.autograd.grad(frames[frame, 0], samples, retain_graph=True)
        first, last = gradient.nonzero()[[0, -1], 0].tolist()
        assert last - first == pytest.approx(1040 if family == "whisper" else 400, abs=4)
        assert (first + last + 1) / 2 == pytest.approx(encoder.grid.centres(frame + 1)[-1] * RATE, abs=2)


def test_pieces_are_bounded_and_give_every_frame_once(published):
    encoder = encoder_in(published["whisper"][0], piece_seconds=1)

    @given(st.integers(400, 60 * RATE))
    def check(samples):
        frames, pieces = [], encoder.pieces(samples)
        (length,) = {heard.stop - heard.start for heard, _ in pieces}
        for heard, kept in pieces:
            frames += range(heard.start // 320, heard.stop // 320)[kept]
            assert heard.start % 320 == 0 and heard.stop <= samples
            assert kept.start >= 5 or heard.start == 0
        assert frames == list(range(1 + (samples - 400) // 320)) and length <= 1.2 * RATE + 80

    check()


@pytest.mark.parametrize("stem", [[[4, 1, 2]], [[4, 2, 2], [4, 2, 1]]])
@torch.no_grad()
def test_stored_features_padding_and_the_waveform_give_the_same_outputs(published, tmp_path, stem):
    encoder = encoder_in(published["wavlm"][0], piece_seconds=1)
    network = on_encoder(CONVNET | {"stem": stem}, Shape(RATE, 1, 1, 3), encoder, 10).eval()
    store_recording(encoder, SOUND, tmp_path / "a.npy", FLOAT32)
    stored, whole, view = open_array(tmp_path / "a.npy"), network(SOUND[None])[0], network.on_features()
    assert stored.dtype == np.float16 and stored.shape == (199, 4 * WIDTH)
    torch.testing.assert_close(view(torch.tensor(stored)[None])[0], whole, atol=1e-3, rtol=0)
    assert network.output_frames(len(SOUND)) == view.output_frames(199) == len(whole)
    assert (network.stride, network.offset) == (320 * len(stem), 199.5)
    assert (view.stride, view.offset) == (len(stem), 0)
    short, padded = network(SOUND[None, :9000])[0], network(SOUND.repeat(2, 1), torch.tensor([9000, 64000]))
    torch.testing.assert_close(padded[0, : len(short)], short)


def test_an_encoder_can_be_sent_to_a_cluster_without_its_folder(published, tmp_path):
    encoder = encoder_in(folder := copied(published, "wavlm", tmp_path), layers=[1], piece_seconds=1)
    shutil.rmtree(folder)
    sent = pickle.loads(pickle.dumps(encoder)).requires_grad_(False)  # as the original, for the same kernels
    assert sent(SOUND).equal(encoder(SOUND))


def test_the_default_is_pinned_and_may_come_in_torchs_older_format(published, tmp_path, monkeypatch):
    folder, model, _ = published["wavlm"]
    pin, name = hub.ENCODERS[0], config_of("events", "frontend=ssl").frontend["encoder"]
    snapshot = shutil.copytree(
        folder, tmp_path / "models--microsoft--wavlm-base-plus/snapshots" / pin.revision
    )
    (snapshot / "model.safetensors").unlink()
    weights = {
        name.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): weight
        for name, weight in model.state_dict().items()
    }
    torch.save(weights, snapshot / pin.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub, "ENCODERS", [pin._replace(sha256=None)])
    assert encoder_in(name)(SOUND).equal(encoder_in(folder)(SOUND))
    assert encoder_in(name, revision=pin.revision)(SOUND).equal(encoder_in(folder)(SOUND))
    with pytest.raises(UserError, match=r"resolve/other/config.json.*frontend.encoder"):
        encoder_in(name, revision="other")


class _Creates:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_no_code_in_the_folder_is_run(published, tmp_path):
    named = {
        "auto_map": {"AutoModel": "own.Model"},
        "attn_implementation": "own",
        "_attn_implementation": "own",
    }
    folder, mark = copied(published, "wav2vec2", tmp_path, **named), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    assert encoder_in(folder)(SOUND).equal(encoder_in(published["wav2vec2"][0])(SOUND))
    (folder / "model.safetensors").unlink()
    torch.save(_Creates(mark), folder / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"pytorch_model.bin is not just the weights"):
        encoder_in(folder)
    assert not mark.exists()


@pytest.mark.parametrize(
    ("config", "override", "message"),
    [
        ({"model_type": "bert"}, "seed=0", "of type bert. Choose an encoder of type wav2vec2, hubert"),
        ({"num_hidden_layers": 5}, "seed=0", "model.safetensors is not just the weights"),
        ({"hidden_size": "wide"}, "seed=0", "config.json"),
        ({}, "frontend.layers=[4]", "has layers 0 to 3"),
        ({}, "frontend.layers=some", "frontend.layers"),
        ({}, "frontend.piece_seconds=40", "frontend.piece_seconds"),
        ({}, "frontend.sample_rate=8000", "trained at 16000 Hz"),
        ({}, "frontend.encoder=/no/such", "neither a folder nor a name"),
        ({}, "+events.optim.lr_shares.ssl=0.1", "Add frontend.fine_tune=true"),
        ({}, "start_from=builtin", "has no pretrained encoder"),
    ],
)
def test_mistakes_are_named_before_any_stage(published, tmp_path, config, override, message):
    ssl = ["frontend=ssl", f"frontend.encoder={copied(published, 'hubert', tmp_path, **config)}", override]
    with pytest.raises(UserError, match=message):
        Experiment(copy_recipe("events", tmp_path), ssl, tmp_path).check(EVENT_STAGES)


def test_a_missing_extra_and_a_full_disk_are_named(published, tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"need 2304000.0 GB for layers 0, 1, 2, 3 .*precompute=false"):
        require_room(encoder_in(published["hubert"][0]), 1e8 * 3600, tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"pip install 'frametk\[ssl\]'"):
        encoder_in(published["hubert"][0])


def test_a_folder_is_found_from_where_it_was_typed_and_its_content_counts(published, tmp_path):
    def features():
        typed = ["events/frontend=ssl", "events.frontend.encoder=空 格/hubert"]
        return Experiment(ROOT / "recipes/events", typed, tmp_path).plan()["features"].folder

    folder, before = copied(published, "hubert", tmp_path / "空 格"), features()
    (folder / "model.safetensors").touch()
    assert features() == before
    (folder / "model.safetensors").write_bytes(b"other")
    assert features() != before


def test_networks_on_the_waveform_give_way_unless_they_were_asked_for():
    for recipe, choice in (("overlap", "frontend=ssl"), ("meetings", "osd/frontend=ssl")):
        assert config_of(recipe, choice).osd == config_of(recipe, choice, "osd/model=convnet").osd
    assert config_of("overlap", "frontend=ssl", "osd/model=bigru").osd.model["_target_"] == "bigru"
    assert (
        config_of("overlap", "frontend=ssl", "osd/model=pretrained").osd.model["_target_"] == "segmentation"
    )
    assert config_of("speaker", "frontend=ssl").speaker.model["first_layer"] == "frontend"
    assert config_of("demo", "osd/frontend=ssl").speaker.model["first_layer"] == "sinc"


@pytest.mark.slow
def test_events_frozen_and_then_fine_tuned(frametk, published, tmp_path, encoded_seconds, monkeypatch):
    recipe, folder = copy_recipe("events", tmp_path), copied(published, "whisper", tmp_path)
    ssl = (*TINY["events"], "runtime.jobs=1", "frontend=ssl", f"frontend.encoder={folder}")
    run_through(frametk, recipe, (0, 1, 3, 4), *ssl)
    calls = len(encoded_seconds)
    assert "waveform_augment is off" in run_through(frametk, recipe, [6])
    assert len(encoded_seconds) == calls > 0
    run_through(frametk, recipe, (8, 9, 10))
    frozen, original = weights_of(recipe / "exp/default"), encoder_in(folder).state_dict()
    assert all(frozen[f"ssl.{name}"].equal(weight) for name, weight in original.items())
    assert frozen["mix"].std() > 1e-3
    checkpoint = torch.load(recipe / "exp/default/stages/frames/checkpoint.pt")
    assert "mix" in checkpoint["weights"] and not any("ssl" in name for name in checkpoint["weights"])

    for name, more in (("tuned", "seed=0"), ("further", f"start_from={recipe}/exp/default/model")):
        run_through(frametk, recipe, (0, 1, 3, 4, 6), *ssl, f"name={name}", "frontend.fine_tune=true", more)
        stages = recipe / "exp" / name / "stages"
        tuned = torch.load(stages / "frames/checkpoint.pt")["weights"]
        moved = {
            name.split(".")[2] for name in tuned if "ssl" in name and not tuned[name].equal(frozen[name])
        }
        assert moved == {"layers"} and not list(stages.glob("features/*/arrays"))

    shutil.rmtree(folder)
    monkeypatch.setattr(hub, "fetch", None)
    model, samples = load(recipe / "exp/default/model"), bursts(20)
    assert str(tmp_path) not in (recipe / "exp/default/model/frames/network.json").read_text()
    stream = model.stream(RATE)
    live = [event for piece in np.array_split(samples, 7) for event in stream.accept(piece)] + stream.finish()
    assert (
        sorted(event[:3] for event in live) == sorted(e[:3] for e in model.detect(samples, RATE).events) != []
    )


def test_stored_batches_are_encoded_once_and_keep_their_labels(published, tmp_path, encoded_seconds):
    def excerpts(first):
        return SOUND[first : first + 8000].reshape(2, -1)

    def batch(rng):
        return {"first": (first := rng.integers(40000)), "inputs": excerpts(first)}

    task, encoder = SimpleNamespace(batch=batch), encoder_in(published["hubert"][0])
    with stored_batches(task, encoder, 3, tmp_path / "batches", 0, FLOAT32):
        drawn = {
            own["first"]: own["inputs"] for own in map(task.batch, map(np.random.default_rng, range(30)))
        }
    assert len(drawn) == len(encoded_seconds) == 3 and task.batch is batch and not any(tmp_path.iterdir())
    for first, inputs in drawn.items():
        assert inputs.equal(encoder.extract_batch(excerpts(first)).half())


@pytest.mark.slow
def test_diarization_stores_the_speakers_batches(frametk, published, tmp_path, encoded_seconds):
    recipe, ssl = copy_recipe("demo", tmp_path), f"frontend.encoder={published['wavlm'][0]}"
    more = ("runtime.jobs=1", "diarize/clustering=centroid", "sond=null", "frontend=ssl", ssl)
    speaker = ("speaker.speeds=[1.0]", "speaker.train.steps=40", "speaker.train.batch_size=16")
    done = run_stages(frametk, recipe, (0, 1, 2, 3, 4, 5, 6, 8, 9, 10), *TINY["demo"], *more, *speaker)
    assert done.status == 0, done.log
    assert done.log.count("storing") == done.log.count("the mix") == 2
    assert not (done.experiment / "stages/speaker/batches").exists()
    assert {"mix", "ssl.transformer.encoder.layer_norm.bias"} < weights_of(done.experiment, "speaker").keys()
    encoded_seconds.clear()
    load(done.experiment / "model").diarize(bursts(60), RATE)
    assert 0 < max(encoded_seconds) <= 10


@pytest.mark.slow
@pytest.mark.parametrize("family", MODELS)
def test_export_holds_the_encoder(frametk, published, tmp_path, family):
    recipe = copy_recipe("events", tmp_path)
    ssl = ("frontend=ssl", f"frontend.encoder={published[family][0]}", "frontend.piece_seconds=0.5")
    run_through(frametk, recipe, EVENT_STAGES, *TINY["events"], "runtime.jobs=1", *ssl)
    done = frametk(
        "export", recipe / "exp/default/model", "-o", tmp_path / "onnx"
    )  # which checks the outputs
    assert done.status == 0, done.err
    entry = json.loads((tmp_path / "onnx/export.json").read_text())["networks"]["events"]
    assert entry["frontend"] is None and entry["inputs"]["samples"]["shape"] == ["batch", RATE]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo", "speaker", "overlap"])
def test_each_recipe_runs_with_its_default_networks(frametk, published, tmp_path, name):
    steps = "train={steps:4,batch_size:4,evaluations:1}"
    stages, small = {
        "demo": (range(11), TINY["demo"]),
        "speaker": (
            (0, 1, 2, 3, 5, 8, 9, 10),
            ["corpus.options.sentences_per_voice=5", f"speaker.{steps}", "frontend.fine_tune=true"],
        ),
        "overlap": ((0, 1, 2, 3, 4, 6, 8, 9, 10), ["mix=from_speech", *TINY["demo"][:2], f"osd.{steps}"]),
    }[name]
    recipe, ssl = copy_recipe(name, tmp_path), ("frontend=ssl", f"frontend.encoder={published['whisper'][0]}")
    run_through(frametk, recipe, stages, *small, *ssl, "runtime.jobs=2")
    assert "mix" in weights_of(recipe / "exp/default", "speaker" if name == "speaker" else "frames")
