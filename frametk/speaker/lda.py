"""An embedder's last layer, fitted in closed form once training is over.

The trained layer serves the training speakers, whom the network knows too well. A shrunk linear discriminant
analysis of the layer before it keeps more of what tells new people apart.
"""

import torch
from torch import Tensor, nn

_SHRINKAGE = 0.6  # of the scatter within speakers, towards an even one
_TOTAL_SCATTER_SHARE = 0.1  # ranks the directions that few speakers leave open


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
