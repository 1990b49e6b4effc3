"""Linear discriminant analysis (LDA), which replaces an embedder's last layer once training is over.

The trained layer is fitted to the training speakers. LDA of the layer before it, with shrinkage, keeps more of
what tells new people apart.
"""

import torch
from torch import Tensor, nn

_SHRINKAGE = 0.6  # of the within-speaker covariance, towards a multiple of the identity
_TOTAL_SCATTER_SHARE = 0.1  # orders the directions beyond the number of speakers, where LDA has no preference


@torch.no_grad()
def fit_discriminant(layer: nn.Linear, inputs: Tensor, speakers: Tensor) -> None:
    """From (rows, size) inputs of the layer, and each row's speaker."""
    inputs, speakers = inputs.cpu().double(), speakers.unique(return_inverse=True)[1]
    mean, counts, size = inputs.mean(dim=0), speakers.bincount(), inputs.shape[1]
    centred = inputs - mean
    centres = centred.new_zeros(len(counts), size).index_add_(0, speakers, centred) / counts[:, None]
    spread = centred - centres[speakers]
    within = spread.T @ spread / len(inputs)
    even = (within.trace() / size + 1e-12) * torch.eye(size)
    variances, axes = torch.linalg.eigh((1 - _SHRINKAGE) * within + _SHRINKAGE * even)
    whitener = axes / variances.sqrt()

    between = centres.T @ centres / len(centres) + _TOTAL_SCATTER_SHARE * centred.T @ centred / len(inputs)
    directions = torch.linalg.eigh(whitener.T @ between @ whitener)[1].flip(1)[:, : layer.out_features]
    weight = nn.functional.pad(whitener @ directions, (0, layer.out_features - directions.shape[1])).T
    layer.weight.copy_(weight)
    layer.bias.copy_(-weight @ mean)
