"""An imported SOND against funasr 0.8.8, at the published size. tests/funasr_models.py installs that."""

import copy
import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from funasr_models import funasr_turns, oracle, our_turns, shapes_in_funasr, write_models
from support import DATA, RATE, config_of, needs_data
from untrained import bursts

from frametk import load
from frametk.audio import read_audio
from frametk.cli.main import main
from frametk.diarization.sond.task import SondTask
from frametk.frontend.signal import Signal
from frametk.models.network import build_network
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SOUND = bursts(8).astype(np.float32) / 32768
MEETING = DATA / "ami_excerpts/train/trn00.flac"


def lengths(batch):
    return torch.full((len(batch),), batch.shape[1])


@torch.no_grad()
def their_logits(model, samples, profiles):
    samples, profiles = torch.as_tensor(samples)[None], torch.as_tensor(profiles)[None]
    return model.prediction_forward(samples, lengths(samples), profiles, lengths(profiles))[0]


def random_profiles(count):
    return np.random.default_rng(count).normal(size=(count, 256)).astype(np.float32)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Random weights say the same in every frame, so two biases are centred on the sound."""
    folder = write_models(tmp_path_factory.mktemp("funasr"), shapes_in_funasr())
    sond = oracle().sond(folder)
    model, sound = sond.diar_model, read_audio(MEETING, RATE)[-8 * RATE :] if DATA.is_dir() else SOUND
    with torch.no_grad():
        batch = torch.from_numpy(sound)[None]
        model.encoder.resnet1_dense.bias -= model.encode(batch, lengths(batch))[0][0].mean(dim=0)
        model.decoder.conv1d.bias -= their_logits(model, sound, random_profiles(4)).mean(dim=0)
        model.decoder.conv1d.bias[:16] += 2  # the sets of the first four slots
    torch.save(model.state_dict(), folder / "sond.pth")
    assert main(["import", "funasr", str(folder), "-o", str(folder / "model")]) == 0
    return SimpleNamespace(folder=folder, theirs=sond, ours=load(folder / "model").diarizer())


def our_features(diarizer, samples):
    return diarizer.embedder.inputs(Signal(samples, diarizer.detector.extractor, level=True))


def test_the_recipes_network_is_the_imported_one(both):
    config, imported = config_of("librispeech", "sond/model=paper"), both.ours.sond.network
    assert config.sond.model.items() <= imported.spec.items()
    build_network(config.sond.model, imported.shape).load_state_dict(imported.state_dict())
    assert config.speaker.model == both.ours.embedder.network.spec
    assert replace(config.speaker.frontend, levelled=False) == both.ours.embedder.extractor.settings


@pytest.mark.parametrize("samples", [8 * RATE, 20079, 20080, 401])
def test_features(both, samples):
    batch = torch.from_numpy(SOUND[:samples])[None]
    expected = both.theirs.diar_model.frontend(batch, lengths(batch))[0][0]
    found = our_features(both.ours, SOUND[:samples])
    assert found.shape == expected.shape and (found - expected).abs().mean() < 1e-4


@pytest.mark.parametrize("samples", [48000, 20333])
def test_profiles(both, samples):
    expected = oracle().xvector(both.folder)(SOUND[:samples])[0].numpy()
    np.testing.assert_allclose(both.ours.embedder.pooled([SOUND[:samples]]), expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize(("frames", "speakers"), [(800, 4), (403, 16), (298, 1), (52, 3)])
def test_logits(both, frames, speakers):
    samples, profiles, network = SOUND[: 160 * frames], random_profiles(speakers), both.ours.sond.network
    with torch.inference_mode():
        embeddings = network.encoder(our_features(both.ours, samples)[None])
        present = torch.ones(1, speakers, dtype=torch.bool)
        found = network.all_logits(SondInputs(embeddings, None, torch.tensor(profiles)[None], present, 4))[0]
    expected = their_logits(both.theirs.diar_model, samples, profiles)
    assert expected.std(dim=0).mean() > 0.01
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("scorer_weight", [0.0, 0.1])
def test_the_loss_and_the_six_diagnostics(both, scorer_weight):
    theirs, model = copy.deepcopy((both.theirs.diar_model, both.ours.sond))
    theirs.onfly_shuffle_speaker = False
    theirs.inter_score_loss_weight = scorer_weight
    model.network.loss_weights = scorer_weight, model.network.loss_weights[1]
    samples, present = torch.from_numpy(SOUND).view(2, -1), torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]]).bool()
    profiles = torch.from_numpy(random_profiles(8)).view(2, 4, -1) * present[..., None]
    activity = torch.from_numpy(np.random.default_rng(0).random((2, 50, 4)) < 0.4) & present[:, None]
    batch = {
        "features": torch.stack([our_features(both.ours, row.numpy()) for row in samples]),
        "classes": torch.from_numpy(np.stack([power_set(4, 4).encode(row) for row in activity.numpy()])),
        "counted": torch.ones(2, 50, dtype=torch.bool),
    } | {
        "whitener": torch.eye(256),
        "voices": None,
        "profiles": profiles,
        "present": present,
        "activity": activity,
    }
    settings, meetings = config_of("librispeech", "sond/model=paper").sond, [SimpleNamespace(labelled=[0])]
    with torch.no_grad():
        # Silence gets a share of the frames, so that speech is missed as well as invented.
        logits = their_logits(theirs, samples[0], profiles[0])
        shift = torch.eye(2517)[0] * (logits.amax(dim=1) - logits[:, 0]).quantile(0.3)
        for layer in (theirs.decoder.conv1d, model.network.head):
            layer.bias += shift
        loss, figures = SondTask(model, meetings, [], settings, both.ours.embedder, True).loss(batch)
        labels = activity.float()
        expected, stats, _ = theirs(
            samples, lengths(samples), profiles, present.sum(1), labels, lengths(labels)
        )
    assert loss.item() == pytest.approx(expected.item(), abs=1e-4)
    for name in ("der", "mi", "fa", "cf", "sad_mr", "sad_fr"):
        assert figures[name] == pytest.approx(100 * stats[name].item(), abs=1e-4) != 0


@needs_data
def test_the_turns_of_a_real_meeting(both):
    samples, profiles = read_audio(MEETING, RATE)[-round(26.13 * RATE) :], random_profiles(4)
    expected = funasr_turns(both.theirs, samples, profiles)
    assert len(expected) > 8
    assert our_turns(both.ours, samples, profiles) == expected


@needs_data
def test_the_turns_of_one_chunk_are_those_of_funasrs_pipeline(both):
    samples, profiles = read_audio(MEETING, RATE)[-12 * RATE :], random_profiles(16)
    found, _ = both.theirs(samples, profiles)
    expected = sorted((int(name[3:]) - 1, *span) for name, spans in found.items() for span in spans)
    assert len(expected) > 3
    assert our_turns(both.ours, samples, profiles) == expected


def test_what_the_quick_tests_know_of_funasr_is_true(tmp_path):
    """If not, the file that this writes can replace funasr_tiny.json."""
    shapes = shapes_in_funasr(tiny=True)
    write_models(tmp_path, shapes, tiny=True)
    sound = SOUND[:20000]
    profiles = torch.cat([oracle().xvector(tmp_path)(clip)[0] for clip in np.split(sound, 2)])
    logits = their_logits(oracle().sond(tmp_path).diar_model, sound, profiles)[::5]
    facts = {"shapes": shapes, "profiles": profiles.double().round(decimals=5).tolist()}
    (tmp_path / "funasr_tiny.json").write_text(
        json.dumps(facts | {"logits": logits.double().round(decimals=5).tolist()}) + "\n"
    )
    kept = json.loads(Path(__file__).with_name("funasr_tiny.json").read_text())
    assert kept["shapes"] == shapes
    np.testing.assert_allclose(kept["profiles"], profiles, atol=1e-4)
    np.testing.assert_allclose(kept["logits"], logits, atol=1e-4)
