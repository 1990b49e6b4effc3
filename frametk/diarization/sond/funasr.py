"""SOND as FunASR publishes it (Du, Zhang, Zheng and Yan, 2022), layer for layer, so that its checkpoints load."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from frametk import parts
from frametk.models.network import Shape
from frametk.models.powerset import power_set
from frametk.models.sond_base import IMPOSSIBLE, SondInputs, SondNetwork
from frametk.speaker.xvector import XVector

_NORM_EPSILON = 1e-12


class _Attention(nn.Module):
    """A pre-norm Transformer block. One that changes the width has no shortcut around its attention."""

    def __init__(self, inputs: int, size: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(inputs, _NORM_EPSILON), nn.LayerNorm(size, _NORM_EPSILON)
        self.qkv, self.mix = nn.Linear(inputs, 3 * size), nn.Linear(size, size)
        self.up, self.down = nn.Linear(size, inner), nn.Linear(inner, size)

    def forward(self, frames: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(frames)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heard = self.mix(functional.scaled_dot_product_attention(*qkv).transpose(1, 2).flatten(2))
        frames = frames + heard if frames.shape[2] == heard.shape[2] else heard
        return frames + self.down(self.up(self.norm2(frames)).relu_())


class _Dense(nn.Module):
    def __init__(self, inputs: int, size: int, inner: int) -> None:
        super().__init__()
        self.up, self.norm = nn.Linear(inputs, inner), nn.LayerNorm(inner)
        self.down = nn.Linear(inner, size, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        return self.down(self.norm(self.up(frames).relu_()))


class _Fsmn(_Dense):
    """Then a memory of the neighbouring frames, with a filter for each channel."""

    def __init__(self, inputs: int, size: int, inner: int, taps: int) -> None:
        super().__init__(inputs, size, inner)
        self.memory = nn.Conv2d(size, size, (1, taps), padding="same", groups=size, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        hidden = super().forward(frames)
        hidden = hidden + self.memory(hidden.mT[:, :, None])[:, :, 0].mT
        return frames + hidden if frames.shape[2] == hidden.shape[2] else hidden


def logits_of_filled_slots(head: nn.Linear, hidden: Tensor, present: Tensor, max_overlap: int) -> Tensor:
    """For the sets of the (batch, slots) that are `present`. Classes go by ascending bitmask, so these come first."""
    members = torch.from_numpy(power_set(present.shape[1], max_overlap).members).to(present.device)
    logits = functional.linear(hidden, head.weight[: len(members)], head.bias[: len(members)])
    return logits.float().masked_fill((members & ~present[:, None]).any(dim=2)[:, None], IMPOSSIBLE)


def side_losses(
    scores: Tensor, targets: Tensor, cosines: Tensor, scorer_weight: float, similarity_weight: float
) -> dict[str, Tensor]:
    """Of the scorers' (rows, scores) logits, and of the (pairs,) cosines between different speakers."""
    scorers = functional.binary_cross_entropy_with_logits(scores, targets.float(), reduction="sum")
    return {
        "scorer_loss": scorer_weight * scorers / max(len(targets), 1),
        "similarity_loss": similarity_weight * cosines.float().relu().sum() / max(len(cosines), 1),
    }


class FunasrSond(SondNetwork):
    """Two scorers compare each frame with each profile, and an FSMN post-net combines the scores of all slots.

    `shape` is that of the features, which the encoder takes. The overlap detector's outputs are not used.
    """

    encoder: XVector

    def __init__(
        self,
        shape: Shape,
        encoder: dict[str, Any],
        max_speakers: int,
        max_overlap: int,
        attention_size: int,
        attention_blocks: int,
        attention_heads: int,
        fsmn_size: int,
        fsmn_layers: int,
        fsmn_taps: int,
        label_smoothing: float,
        scorer_loss_weight: float,
        similarity_loss_weight: float,
        attention_inner_size: int | None = None,
        fsmn_inner_size: int | None = None,
    ) -> None:
        """The inner sizes are by default twice `attention_size`, and `fsmn_size`."""
        super().__init__(shape)
        if parts.canonical(str(encoder.get("_target_"))) != "xvector":
            raise ValueError("its encoder starts from the speaker model, which must be an xvector")
        if (
            attention_size % attention_heads
            or not 0 <= label_smoothing < 1
            or not fsmn_layers * attention_blocks
        ):
            raise ValueError(
                "attention_size must be a multiple of attention_heads, label_smoothing below 1, and the layers "
                "at least one of each kind"
            )
        self.encoder = XVector(shape, **parts.arguments(encoder))
        self.encoder.repeats_edges, size = True, self.encoder.outputs
        self.max_speakers, self.max_overlap, self.label_smoothing = max_speakers, max_overlap, label_smoothing
        self.loss_weights = scorer_loss_weight, similarity_loss_weight

        self.speaker_layers = nn.ModuleList(nn.Linear(size, size) for _ in range(3))
        self.speaker_output = nn.Linear(size, size)
        widths, inner = [2 * size] + [attention_size] * (attention_blocks - 1), attention_inner_size
        self.attention = nn.Sequential(
            *(_Attention(own, attention_size, attention_heads, inner or 2 * attention_size) for own in widths)
        )
        self.scorer_norm = nn.LayerNorm(attention_size, _NORM_EPSILON)
        self.scorer_head = nn.Linear(attention_size, 1)
        widths, inner = [2 * max_speakers] + [fsmn_size] * (fsmn_layers - 1), fsmn_inner_size or fsmn_size
        self.fsmn = nn.Sequential(*(_Fsmn(own, fsmn_size, inner, fsmn_taps) for own in widths))
        self.dense = _Dense(fsmn_size, fsmn_size, inner)
        self.head = nn.Linear(fsmn_size, len(power_set(max_speakers, max_overlap)))
        self._start_as_a_rule()

    @torch.no_grad()
    def _start_as_a_rule(self) -> None:
        """Profiles and scores pass through nearly unchanged, and a set's logit is the sum of its members' scores.

        From random weights, each slot and each set has to learn that anew, which takes a GPU's budget.
        """
        for block in self.fsmn:
            nn.init.zeros_(block.get_parameter("memory.weight"))
            block.get_parameter("down.weight").mul_(0.1)
        passing = ("speaker_layers.0", "speaker_output", "fsmn.0.up", "fsmn.0.down", "dense.up", "dense.down")
        for name in (*passing, "speaker_layers.1", "speaker_layers.2", "scorer_head", "head"):
            for weight in self.get_submodule(name).parameters():
                weight.mul_(0.1 * (weight.ndim > 1))
            self.get_parameter(f"{name}.weight").diagonal().add_(int(name in passing))
        members = torch.from_numpy(power_set(self.max_speakers, self.max_overlap).members).float()
        scores = self.head.weight[:, : 2 * self.max_speakers]
        scores.add_(members.repeat(1, 2)[:, : scores.shape[1]])
        self.head.bias.sub_(2 * members.sum(dim=1))

    def _speakers(self, inputs: SondInputs) -> Tensor:
        """(batch, slots, size), and zero for an empty slot."""
        hidden = functional.normalize(inputs.profiles, dim=2)
        for depth, layer in enumerate(self.speaker_layers):
            hidden = (layer(hidden) + hidden if depth else layer(hidden)).tanh()
        return (self.speaker_output(hidden) * inputs.present[..., None]).float()

    def _scores(self, inputs: SondInputs, speakers: Tensor) -> Tensor:
        """(batch, frames, 2 * max_speakers): the context-dependent scores, then the dot products."""
        frames, slots = inputs.embeddings, speakers.shape[1]
        # Empty slots all score alike, so one more stands for them. An exported graph cannot skip any, since
        # its shapes must not follow its data.
        candidates = functional.pad(speakers, (0, 0, 0, 1)).flatten(0, 1)
        needed = functional.pad(inputs.present, (0, 1), value=True).flatten()
        is_traced = torch.compiler.is_compiling()
        chosen = torch.arange(needed.shape[0], device=needed.device) if is_traced else needed.nonzero()[:, 0]
        heard = frames[chosen // (slots + 1)]
        pairs = torch.cat([heard, candidates[chosen][:, None].expand_as(heard)], dim=2)
        hidden = self.attention(pairs * self.scorer_head.in_features**0.5)
        scores = frames.new_zeros(needed.shape[0], frames.shape[1])
        scores[chosen] = self.scorer_head(self.scorer_norm(hidden))[..., 0].float()
        scores, spare = scores.unflatten(0, (-1, slots + 1)).mT, (0, self.max_speakers - slots)
        dependent = functional.pad(scores[..., :slots], spare).where(
            functional.pad(inputs.present, spare)[:, None], scores[..., slots:]
        )
        return torch.cat([dependent, functional.pad(frames @ speakers.mT, spare).float()], dim=2)

    def _post_net(self, scores: Tensor, present: Tensor | None = None) -> Tensor:
        """With `present`, only for the sets of those slots."""
        hidden = self.dense(self.fsmn(scores))
        if present is None:
            return self.head(hidden).float()
        return logits_of_filled_slots(self.head, hidden, present, self.max_overlap)

    def logits(self, inputs: SondInputs) -> Tensor:
        return self._post_net(self._scores(inputs, self._speakers(inputs)), inputs.present)

    def all_logits(self, inputs: SondInputs) -> Tensor:
        """FunASR's own output: over the power set of `max_speakers`, in which an empty slot may speak."""
        return self._post_net(self._scores(inputs, self._speakers(inputs)))

    def logits_and_losses(
        self, inputs: SondInputs, activity: Tensor, counted: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Label smoothing spreads over all sets, so with it the logits are `all_logits`."""
        speakers, present = self._speakers(inputs), inputs.present
        scores = self._scores(inputs, speakers)
        targets = functional.pad(activity[counted], (0, self.max_speakers - present.shape[1])).repeat(1, 2)
        others = ~torch.eye(present.shape[1], dtype=torch.bool, device=present.device)
        pairs = present[:, None] & present[..., None] & others
        cosines = (speakers @ functional.normalize(speakers, dim=2).mT)[pairs]
        losses = side_losses(scores[counted], targets, cosines, *self.loss_weights)
        return self._post_net(scores, None if self.label_smoothing else present), losses

    def summed_loss(self, logits: Tensor, classes: Tensor) -> Tensor:
        """The Kullback-Leibler divergence from a target that gives `label_smoothing` to the wrong sets."""
        if not (share := self.label_smoothing):
            return super().summed_loss(logits, classes)
        each = share / (logits.shape[1] - 1)
        entropy = -(1 - share) * math.log(1 - share) - share * math.log(each)
        loss = functional.cross_entropy(logits, classes, reduction="sum", label_smoothing=share + each)
        return loss - len(classes) * entropy
