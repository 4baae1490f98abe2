"""The parts around a convolution that the config chooses: layers before and after it, the norm and the skip."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from reldl.nn.config import NetworkConfig

# Batch normalisation is left out: in training, it would let an example see others that have later cutoffs.
NORMS: dict[str, Callable[[int], nn.Module]] = {
    "layer": nn.LayerNorm,
    "rms": partial(nn.RMSNorm, eps=1e-5),  # its default depends on the precision, which prediction doubles
    "none": nn.Identity,
}


def dense_layers(count: int, channels: int) -> list[nn.Module]:
    return [module for _ in range(count) for module in (nn.Linear(channels, channels), nn.ReLU())]


def pre_layers(config: NetworkConfig) -> nn.Module:
    return nn.Sequential(nn.ReLU(), *dense_layers(config.pre_layers, config.channels))


def activation(config: NetworkConfig) -> nn.Module:
    return nn.Sequential(NORMS[config.norm](config.channels), nn.ReLU())


class Skip(nn.Module):
    """Joins rows x to what the convolution made of them, h: x + h, W [x, h], or h alone."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.kind = config.skip
        if self.kind == "concat":
            self.mix = nn.Linear(2 * config.channels, config.channels)

    def forward(self, x: Tensor, h: Tensor) -> Tensor:
        if self.kind == "concat":
            return self.mix(torch.cat([x, h], dim=1))
        return x + h if self.kind == "sum" else h
