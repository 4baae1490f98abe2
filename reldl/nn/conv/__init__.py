"""Convolutions: how a row takes in its sampled children. A new one is a file beside this, and a line below.

A layer's module is imported only when it is used, because some import torch_geometric, which takes seconds.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reldl.nn.conv.base import Convolution

LAYERS = {
    "pool": "pool:PoolConv",
    "sage-sum": "sage:SumSage",
    "sage-mean": "sage:MeanSage",
    "sage-max": "sage:MaxSage",
    "gcn": "gcn:GCN",
    "gat": "gat:GAT",
    "gin": "gin:GIN",
    "rgcn-basis": "rgcn:BasisRGCN",
    "rgcn-block": "rgcn:BlockRGCN",
    "hgt": "hgt:HGT",
    "transformer": "transformer:GraphTransformer",
}


def layer_class(name: str) -> "type[Convolution]":
    return resolve_name(f"{__name__}.{LAYERS[name]}")
