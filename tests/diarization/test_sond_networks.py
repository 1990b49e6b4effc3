import numpy as np
import pytest
import torch
from support import RATE, config_of
from untrained import extractor_with, network_of

from frametk.diarization.evidence import Evidence
from frametk.diarization.sond.model import SondModel
from frametk.models.network import Shape, build_network, place
from frametk.models.powerset import power_set
from frametk.models.sond_base import SondInputs
from frametk.timeline import FrameGrid


def build(model):
    torch.manual_seed(0)
    return build_network(
        config_of("librispeech", f"sond/model={model}").sond.model, Shape(RATE, 1, 80, 3)
    ).eval()


def speaking(network, inputs):
    members = power_set(inputs.present.shape[1], inputs.max_overlap).members
    return network.logits(inputs).softmax(dim=2)[0] @ torch.tensor(members).float()


def inputs_for(present, size=64):
    torch.manual_seed(1)
    embeddings, voices = torch.randn(1, 50, size), torch.rand(1, 50, 3).sort(descending=True).values
    profiles = torch.randn(1, 16, size)[:, : len(present)]
    return SondInputs(embeddings, voices, profiles, torch.tensor([present], dtype=torch.bool), 4)


def test_the_compact_network_is_indifferent_to_the_order_of_speakers():
    network, inputs = build("compact"), inputs_for([1, 1, 1])
    plain, shuffled = (
        speaking(network, inputs),
        speaking(network, inputs._replace(profiles=inputs.profiles[:, [2, 0, 1]])),
    )
    torch.testing.assert_close(shuffled[:, [1, 2, 0]], plain, atol=1e-5, rtol=0)
    assert not torch.allclose(plain[:, 0], plain[:, 1], atol=1e-4)


@pytest.mark.parametrize("model", ["compact", "paper_small", "paper_small_v1"])
def test_empty_slots_never_speak_and_change_nothing(model):
    network = build(model)
    plain, padded = speaking(network, inputs_for([1, 1, 1])), speaking(network, inputs_for([1, 1, 1, 0, 0]))
    torch.testing.assert_close(padded[:, :3], plain, atol=1e-5, rtol=0)
    assert not padded[:, 3:].any()


@pytest.mark.parametrize("speakers", [1, 2, 6])
def test_the_compact_network_hears_speech_exactly_where_the_detector_does(speakers):
    inputs = inputs_for([1] * speakers)
    speech = 1 - build("compact").logits(inputs).softmax(dim=2)[..., 0]
    torch.testing.assert_close(speech, inputs.voices[..., 0], atol=1e-3, rtol=0)


def test_the_published_network_has_its_published_shape_and_all_of_it_learns():
    network = build("paper").train()
    embeddings = network.encoder(torch.randn(1, 400, 80))
    assert embeddings.shape == (1, 50, 256)
    convolutions = [
        m for m in network.encoder.modules() if isinstance(m, torch.nn.Conv2d) and m.kernel_size == (3, 3)
    ]
    assert (len(convolutions), convolutions[-1].out_channels) == (33, 256)

    inputs = inputs_for([1] * 2 + [0] * 14, size=256)._replace(embeddings=embeddings)
    inputs.profiles[0, 1] += inputs.profiles[0, 0]
    activity = (torch.rand(1, 50, 16) > 0.5) & inputs.present
    logits, losses = network.logits_and_losses(inputs, activity, torch.ones(1, 50, dtype=torch.bool))
    assert logits.shape == (1, 50, 2517)
    assert losses["scorer_loss"] == 0 < losses["similarity_loss"]
    (logits[..., :4].log_softmax(dim=2)[..., 1].mean() + sum(losses.values())).backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_a_narrow_encoder_trains_on_a_full_batch():
    encoder = place(build("paper_small").encoder, torch.device("cpu")).train()
    encoder(torch.randn(32, 126, 80)).square().mean().backward()
    assert all(torch.isfinite(weight.grad).all() for weight in encoder.parameters())


def test_the_untrained_published_network_picks_the_profile_that_a_frame_resembles():
    inputs = inputs_for([1, 1, 1])
    speakers = torch.arange(50) // 17
    inputs = inputs._replace(embeddings=inputs.profiles[:, speakers])
    assert torch.equal(speaking(build("paper_small"), inputs).argmax(dim=1), speakers)


def test_padding_never_changes_an_xvector():
    encoder, features = (
        network_of(build("paper_small").spec["encoder"], extractor_with()),
        torch.randn(2, 60, 16),
    )
    torch.testing.assert_close(
        encoder(features, torch.tensor([60, 37]))[1, :5], encoder(features[1:, :37])[0]
    )


def test_the_detectors_weight_moves_the_count_of_voices_to_its_own():
    network, inputs = build("paper_small"), inputs_for([1, 1, 1])
    voices = inputs.voices[0].numpy()
    evidence = Evidence(inputs.embeddings[0].numpy(), voices, FrameGrid(0.08, 0.04), 4.0, np.eye(64))
    (_, own), (_, mixed), (speakers, detectors) = (
        SondModel(network, 2.0, 16, 4, detector_weight=weight)(evidence, inputs.profiles[0].numpy())
        for weight in (0, 0.5, 1)
    )
    np.testing.assert_allclose(detectors, voices, atol=1e-5)
    np.testing.assert_allclose(speakers.sum(axis=1), voices.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(mixed, (own + voices) / 2, atol=1e-5)
    assert np.abs(own - voices).max() > 0.1
