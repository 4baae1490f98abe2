"""Each layer's formula on dense adjacency matrices. A graph is a list of (neighbours' x, [targets, neighbours])."""

import torch
from torch.nn import functional

HEADS = 4


def heads(x):
    return x.chunk(HEADS, dim=1)


def mean(adjacency):
    return (adjacency / adjacency.sum(1, keepdim=True)).nan_to_num()


def softmax(scores, adjacency):
    return scores.masked_fill(adjacency == 0, -torch.inf).softmax(1).nan_to_num()


def pool(conv, x, graph, relations):
    parts = [x]
    for query, (xs, a), neighbors in zip(conv.queries, graph, relations, strict=True):
        raised = [a * e for e in torch.exp(6 * torch.tanh(query(xs) / 6)).T]
        attended = [e @ v / (1 + e.sum(1, keepdim=True)) for e, v in zip(raised, heads(xs), strict=True)]
        parts += [a @ xs / 8, *attended, torch.log(1 + neighbors.totals)[:, None] / 2]
    return conv.mix(torch.cat(parts, 1))


def sage(reduce):
    def formula(conv, x, graph, _):
        parts = (reduce(a, xs) @ own.lin_l.weight.T for own, (xs, a) in zip(conv.convs, graph, strict=True))
        return conv.root(x) + sum(parts)

    return formula


def gcn(conv, x, graph, _):
    out, n = 0, len(x)
    for linear, (xs, a) in zip(conv.linears, graph, strict=True):
        full = torch.eye(n + len(xs), dtype=x.dtype)
        full[:n, n:], full[n:, :n] = a, a.T
        scale = torch.diag(full.sum(1) ** -0.5)
        out = out + (scale @ full @ scale @ torch.cat([x, xs]) @ linear.weight.T + linear.bias)[:n]
    return out


def gat(conv, x, graph, _):
    out = conv.bias
    for linear, (u, v), (xs, a) in zip(conv.linears, conv.attention, graph, strict=True):
        looped, parts = torch.cat([torch.eye(len(x)), a], 1), []
        for h, z in enumerate(heads(linear(torch.cat([x, xs])))):
            scores = functional.leaky_relu((z[: len(x)] @ u[h])[:, None] + z @ v[h], 0.2)
            parts.append(softmax(scores, looped) @ z)
        out = out + torch.cat(parts, 1)
    return out


def gin(conv, x, graph, _):
    return sum(own.nn((1 + own.eps) * x + a @ xs) for own, (xs, a) in zip(conv.convs, graph, strict=True))


def rgcn(matrix):
    def formula(conv, x, graph, _):
        layer = conv.conv
        return x @ layer.root + layer.bias + sum(mean(a) @ xs @ matrix(layer, r) for r, (xs, a) in enumerate(graph))

    return formula


def hgt(conv, x, graph, _):
    parts = []
    for h, query in enumerate(heads(conv.query(x))):
        keys = [heads(conv.keys[r](xs))[h] @ conv.key_maps[r, h] * conv.priors[r, h] for r, (xs, _) in enumerate(graph)]
        values = [heads(conv.values[r](xs))[h] @ conv.value_maps[r, h] for r, (xs, _) in enumerate(graph)]
        scores = query @ torch.cat(keys).T / query.shape[1] ** 0.5
        parts.append(softmax(scores, torch.cat([a for _, a in graph], 1)) @ torch.cat(values))
    return conv.out(functional.gelu(torch.cat(parts, 1)))


def transformer(conv, x, graph, relations):
    tokens = [x + conv.type_encodings[0] + conv.hop_encodings[0]]
    for table, hops, neighbors in zip(conv.types, conv.hops, relations, strict=True):
        tokens.append(neighbors.x + conv.type_encodings[table] + conv.hop_encodings[hops])
        if neighbors.ages is not None:
            angles = torch.outer(neighbors.ages, 2 ** torch.arange(-1, 5, dtype=x.dtype))
            tokens[-1] += torch.cat([angles.sin(), angles.cos()], 1) @ conv.time_encoding
    z, member = torch.cat(tokens), torch.cat([torch.eye(len(x)), *(a for _, a in graph)], 1)
    for block in (conv.first, conv.second):
        each = zip(*map(heads, block.qkv(block.norm(z)).chunk(3, 1)), strict=True)
        z = z + block.out(
            torch.cat([softmax(q @ k.T / q.shape[1] ** 0.5, member.T @ member) @ v for q, k, v in each], 1)
        )
        z = z + block.mlp(z)
    return z[: len(x)]


FORMULAS = {
    "pool": pool,
    "sage-sum": sage(lambda a, xs: a @ xs),
    "sage-mean": sage(lambda a, xs: mean(a) @ xs),
    "sage-max": sage(lambda a, xs: functional.pad(a[..., None] * xs, (0, 0, 0, 1)).amax(1)),
    "gcn": gcn,
    "gat": gat,
    "gin": gin,
    "rgcn-basis": rgcn(lambda layer, r: sum(c * basis for c, basis in zip(layer.comp[r], layer.weight, strict=True))),
    "rgcn-block": rgcn(lambda layer, r: torch.block_diag(*layer.weight[r])),
    "hgt": hgt,
    "transformer": transformer,
}
