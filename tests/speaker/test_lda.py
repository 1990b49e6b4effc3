import torch

from frametk.scoring.verification import all_pairs, equal_error_rate
from frametk.speaker.lda import fit_discriminant


def test_it_finds_new_speakers_under_an_offset_and_a_strong_nuisance():
    torch.manual_seed(0)
    speakers = torch.arange(60).repeat_interleave(10)
    voices = torch.randn(60, 32) * (torch.arange(32) < 8)
    inputs = 5 + voices[speakers] + torch.randn(600, 32) * torch.where(torch.arange(32) < 30, 0.3, 3)
    layer, seen = torch.nn.Linear(32, 8), speakers < 40

    def error_on_new_speakers():
        embeddings = torch.nn.functional.normalize(layer(inputs[~seen])).detach().numpy()
        trials = all_pairs(embeddings, speakers[~seen].numpy())
        return equal_error_rate(trials.scores, trials.same_speaker)

    before = error_on_new_speakers()
    fit_discriminant(layer, inputs[seen], speakers[seen])
    assert error_on_new_speakers() < 0.08 < 0.2 < before
    assert layer(inputs[seen]).mean(dim=0).abs().max() < 1e-4
