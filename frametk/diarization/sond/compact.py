"""A compact SOND: who is speaking in each frame, as a softmax over the power set of the profiles."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from frametk.models.layers import ConvBlock, as_frames, as_map, window_sums
from frametk.models.network import Shape
from frametk.models.powerset import power_set
from frametk.models.sond_base import IMPOSSIBLE, SondInputs, SondNetwork

_LARGEST_SET = 6
_LEAST_PROBABILITY = 1e-4
_RIDGE = 0.1
_HALF_TRUSTED_FRAMES = 2.0


class CompactSond(SondNetwork):
    """Every speaker's cosines, with the overlap detector's outputs, go through one shared network.

    It gives a logit for each speaker and one for each number of voices, from which every set's follows.
    So it is indifferent to the order and the number of the speakers, and works with any embedder.
    `shape.outputs` is the number of the detector's outputs.
    """

    def __init__(
        self, shape: Shape, channels: int, dilations: list[int], cosine_frames: list[int], gated_frames: int
    ) -> None:
        super().__init__(shape)
        self.encoder, self.cosine_frames, self.gated_frames = None, cosine_frames, gated_frames
        self.first = ConvBlock(5 * (len(cosine_frames) + 2) + 2 * shape.outputs + 1, channels, (3, 1))
        self.blocks = nn.ModuleList(
            ConvBlock(channels, channels, (3, 1), dilation=step) for step in dilations
        )
        self.exchanges = nn.ModuleList(nn.Linear(channels, channels) for _ in dilations)
        self.context = nn.Linear(channels, channels)
        self.speaker_head = nn.Linear(channels, 1)
        self.size_head = nn.Linear(channels + shape.outputs, _LARGEST_SET)
        nn.init.zeros_(self.size_head.weight)

    def _stretches(self, embeddings: Tensor, voices: Tensor) -> list[Tensor]:
        """Embeddings of all that is around each frame, then of only the overlapped and the solo speech there."""
        stretches = [functional.normalize(window_sums(embeddings, n), dim=2) for n in self.cosine_frames]
        overlapped, solo = voices[..., 1:2], (voices[..., :1] - voices[..., 1:2]).clamp(min=0)
        for gate, width in ((overlapped, self.gated_frames), (solo, 2 * self.gated_frames)):
            heard = window_sums(gate, width)
            trust = heard / (heard + _HALF_TRUSTED_FRAMES)
            stretches.append(functional.normalize(window_sums(embeddings * gate, width), dim=2) * trust)
        return stretches

    def _evidence(self, embeddings: Tensor, voices: Tensor, profiles: Tensor, present: Tensor) -> Tensor:
        """(batch, speakers, frames, 5 * stretches + 1), in float32 since cosines differ in their last digits."""
        with torch.autocast(embeddings.device.type, enabled=False):
            profiles = functional.normalize(profiles, dim=2) * present[..., None]
            cosines = torch.stack([profiles @ each.mT for each in self._stretches(embeddings, voices)], dim=3)
            best = (
                cosines.masked_fill(~present[:, :, None, None], -1)
                .amax(dim=1, keepdim=True)
                .expand_as(cosines)
            )
            # Overlapped voices give about a sum of their profiles. Its weights tell a second voice from
            # a profile that merely resembles the first.
            likeness, itself = profiles @ profiles.mT, torch.eye(present.shape[1], device=present.device)
            weights = (_inverse(likeness + _RIDGE * itself) @ cosines.flatten(2)).view_as(cosines)
            explained = (weights * cosines).sum(dim=1, keepdim=True).expand_as(cosines)
            # How much a profile resembles its nearest rival says how far its cosines can be trusted.
            rival = (likeness * (1 - itself)).amax(dim=2)[..., None, None].expand_as(best[..., :1])
            return torch.cat([cosines, cosines - best, best, weights, explained, rival], dim=3)

    def logits(self, inputs: SondInputs) -> Tensor:
        embeddings, voices, profiles, present, max_overlap = inputs
        voice_logits = voices.logit(eps=_LEAST_PROBABILITY) / 4
        # Empty slots are not computed, except in an exported graph, whose shapes must not follow its data.
        filled = present.flatten()
        is_traced = torch.compiler.is_compiling()
        slot = torch.arange(filled.shape[0], device=filled.device) if is_traced else filled.nonzero()[:, 0]
        row = slot // present.shape[1]
        shared = torch.cat([voices, voice_logits], dim=2)[row]
        hidden = torch.cat(
            [self._evidence(embeddings, voices, profiles, present).flatten(0, 1)[slot], shared], dim=2
        )
        in_row = row == torch.arange(present.shape[0], device=row.device)[:, None]
        averaging = (in_row & filled[slot]).float() / present.sum(dim=1, keepdim=True)

        def mean_over_speakers(values: Tensor) -> Tensor:
            return (averaging @ values.flatten(1)).unflatten(1, values.shape[1:])

        def convolve(block: nn.Module, values: Tensor) -> Tensor:
            return as_frames(block(as_map(values, values.shape[2]), None)[0])

        hidden = convolve(self.first, hidden)
        speech = voices[row, :, :1]
        for depth, (block, exchange) in enumerate(zip(self.blocks, self.exchanges, strict=True)):
            # Early on, add how much this speaker talks in the whole window, and how much of it overlaps.
            if depth == len(self.blocks) // 3:
                hidden = hidden + self.context(speech.mT @ hidden / (speech.sum(dim=1, keepdim=True) + 1))
            hidden = convolve(block, hidden + exchange(mean_over_speakers(hidden)).index_select(0, row))

        members = embeddings.new_zeros(filled.shape[0], embeddings.shape[1])
        members[slot] = self.speaker_head(hidden)[..., 0].float()
        members = members.view(*present.shape, -1).masked_fill(~present[..., None], IMPOSSIBLE)
        corrections = self.size_head(torch.cat([mean_over_speakers(hidden), voice_logits], dim=2)).float()
        with torch.autocast(embeddings.device.type, enabled=False):
            return _join(members.mT, _size_logits(voices, corrections, present, max_overlap), max_overlap)


def _inverse(matrices: Tensor) -> Tensor:
    """Of positive definite (batch, n, n) matrices. ONNX has no inverse, so there it is Gauss-Jordan's."""
    if not torch.compiler.is_compiling():
        return torch.linalg.inv(matrices)
    size = matrices.shape[1]
    itself = torch.eye(size, device=matrices.device)
    both = torch.cat([matrices, itself.expand_as(matrices)], dim=2)
    for n in range(size):
        pivot_row = both[:, n : n + 1] / both[:, n : n + 1, n : n + 1]
        both = both - (both[:, :, n : n + 1] - itself[:, n : n + 1]) * pivot_row
    return both[:, :, size:]


def _size_logits(voices: Tensor, corrections: Tensor, present: Tensor, max_overlap: int) -> Tensor:
    """(batch, frames, 1 + largest set) log-probabilities of each number of voices.

    The detector alone tells speech from silence, since it hears the audio and SOND sees only cosines.
    Within speech, SOND corrects its count.
    """
    sizes = torch.arange(1, _LARGEST_SET + 1, device=voices.device)
    at_least = torch.cat([voices, voices[..., -1:] * 0.1 ** sizes[: -voices.shape[2]].float()], dim=2)
    possible = (sizes <= present.sum(dim=1).clamp(max=max_overlap)[:, None])[:, None]
    exactly = -(at_least * possible).diff(dim=2, append=torch.zeros_like(voices[..., :1]))
    within_speech = (exactly.clamp(min=_LEAST_PROBABILITY).log() + corrections).masked_fill(
        ~possible, IMPOSSIBLE
    )
    speech = voices[..., :1].clamp(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return torch.cat([(1 - speech).log(), speech.log() + within_speech.log_softmax(dim=2)], dim=2)


def _join(members: Tensor, sizes: Tensor, max_overlap: int) -> Tensor:
    """Share each size's probability among the sets of that size, by the sums of their members' logits."""
    coding = power_set(members.shape[2], max_overlap)
    sets = torch.from_numpy(coding.members).to(members)
    sums, size_of_set = members @ sets.T, sets.sum(dim=1).long()
    of_size = (np.flatnonzero(coding.members.sum(axis=1) == size) for size in range(coding.max_overlap + 1))
    totals = [sums[..., torch.from_numpy(classes)].logsumexp(dim=2) for classes in of_size]
    return sums + (sizes[..., : len(totals)] - torch.stack(totals, dim=2)).index_select(2, size_of_set)
