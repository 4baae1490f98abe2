"""The compiled part of `neighbors.py`.

It reads one set of flat arrays for the whole graph, in which a node is its row plus the sizes of the tables
before its own. It walks one seed at a time, so that the set of nodes already met stays in the processor's
cache, and then regroups the whole batch by table and hop.

numba does not see that a cached kernel here calls one in `kernels.py`: after editing that, touch this file.
"""

from typing import NamedTuple, cast

import numba
import numpy as np

from reldl.database.clock import NEVER
from reldl.graph.kernels import F, Ints, first_after, kernel, pick_children

OUT_OF_ROOM, OUT_OF_SLOTS = -1, -2


class Flat(NamedTuple):
    first_nodes: Ints
    """For each table, the node of its row 0."""
    first_steps: Ints
    """The steps that end in table t are those from `first_steps[t]` up to `first_steps[t + 1]`."""
    steps: Ints
    """For each step: whether it goes down, its start table, its look-back or -1, whether its end can expire,
    and what to add to a node to find its entry in `starts` (down) or `parents` (up)."""
    starts: Ints
    children: Ints
    times: Ints
    parents: Ints
    """Pairs of a parent, and the time from which both it and the link to it are known."""
    until: Ints


class Scratch(NamedTuple):
    nodes: Ints
    """In order of seed, hop and table."""
    reached: Ints
    sources: Ints
    """With `reached`, both ends of each edge as positions in `nodes`, in order of seed, hop and step."""
    slots: Ints
    """A hash set of positions in `nodes`. Those of earlier seeds count as empty, so no seed has to clear it."""

    @classmethod
    def sized(cls, room: int, slots: int) -> "Scratch":
        return cls(*(np.empty(size, np.int64) for size in (room, room, room, slots)))


def _lean_kernel(function: F) -> F:
    """A kernel that allocates nothing. Not counting references to its arrays saves a third of the time."""
    return cast(F, numba.njit(nogil=True, cache=True, _nrt=False)(function))  # type: ignore[call-overload]


@kernel
def walk_batch(
    flat: Flat, scratch: Scratch, table: int, rows: Ints, cutoffs: Ints, fanouts: Ints, seed: int
) -> tuple[int, Ints, Ints, Ints, Ints]:
    """A status, then the nodes and how many each table has at each hop, then the same for edges and steps."""
    node_runs = np.zeros((len(rows), len(fanouts) + 1, len(flat.first_nodes) - 1), np.int64)
    edge_runs = np.zeros((len(rows), len(fanouts), len(flat.steps)), np.int64)
    frontier = np.empty((2, len(flat.first_nodes)), np.int64)
    status = _walk(flat, scratch, table, rows, cutoffs, fanouts, seed, node_runs, edge_runs, frontier)
    if status < 0:
        return status, frontier, frontier, frontier, frontier
    nodes, node_counts = _group_nodes(scratch.nodes, node_runs, flat.first_nodes)
    edges, edge_counts = _group_edges(scratch.reached, scratch.sources, edge_runs, scratch.nodes)
    return 0, nodes, node_counts, edges, edge_counts


@_lean_kernel
def _walk(
    flat: Flat,
    scratch: Scratch,
    table: int,
    rows: Ints,
    cutoffs: Ints,
    fanouts: Ints,
    seed: int,
    node_runs: Ints,
    edge_runs: Ints,
    frontier: Ints,
) -> int:
    """Fill `scratch` breadth first, and count what each seed's each hop adds to each table and step."""
    nodes, reached, sources, slots = scratch
    slots[:] = -1
    met, linked, tables = 0, 0, len(flat.first_nodes) - 1
    for owner in range(len(rows)):
        if met == len(nodes):
            return OUT_OF_ROOM
        first, node_runs[owner, 0, table] = met, 1
        nodes[met] = flat.first_nodes[table] + rows[owner]
        slots[_hash(nodes[met]) & (len(slots) - 1)] = met
        for start in range(tables + 1):
            frontier[0, start] = met + (start > table)
        met += 1
        for hop in range(len(fanouts)):
            last, new = frontier[hop % 2], frontier[1 - hop % 2]  # table t's nodes are from [t] up to [t + 1]
            for end in range(tables):
                new[end] = met
                for step in range(flat.first_steps[end], flat.first_steps[end + 1]):
                    low, high = last[flat.steps[step, 1]], last[flat.steps[step, 1] + 1]
                    if low == high or fanouts[hop] == 0:
                        continue
                    cutoff, ends, begins = cutoffs[owner], reached[linked:], sources[linked:]
                    if flat.steps[step, 0]:
                        count = _down(flat, step, nodes[low:high], low, cutoff, fanouts[hop], seed, ends, begins)
                    else:
                        count = _up(flat, step, nodes[low:high], low, cutoff, ends, begins)
                    if count < 0 or met + count > len(nodes):
                        return OUT_OF_ROOM
                    if 2 * (met - first + count) > len(slots):
                        return OUT_OF_SLOTS
                    met = _meet(ends[:count], nodes, slots, first, met)
                    edge_runs[owner, hop, step] = count
                    linked += count
                node_runs[owner, hop + 1, end] = met - new[end]
            new[tables] = met
    return 0


@_lean_kernel
def _down(
    flat: Flat, step: int, nodes: Ints, position: int, cutoff: int, k: int, seed: int, reached: Ints, sources: Ints
) -> int:
    """Write up to k children of each node, and its position. Returns how many, or OUT_OF_ROOM."""
    reach, shift, count = flat.steps[step, 2], flat.steps[step, 4], 0
    until = flat.until if flat.steps[step, 3] else flat.until[:0]
    for i in range(len(nodes)):
        low = flat.starts[nodes[i] + shift]
        high = first_after(flat.times, low, flat.starts[nodes[i] + shift + 1], cutoff)
        if reach >= 0:
            low = first_after(flat.times, low, high, cutoff - reach)
        if count + min(k, high - low) > len(reached):
            return OUT_OF_ROOM
        found, owners = reached[count:], sources[count:]
        taken, _ = pick_children(flat.children, flat.times, until, low, high, cutoff, k, seed, found)
        for j in range(taken):
            found[j], owners[j] = flat.children[np.uint64(found[j])], position + i
        count += taken
    return count


@_lean_kernel
def _up(flat: Flat, step: int, nodes: Ints, position: int, cutoff: int, reached: Ints, sources: Ints) -> int:
    """Write each node's parent, if it can be seen, and its position. Returns how many, or OUT_OF_ROOM."""
    if len(nodes) > len(reached):
        return OUT_OF_ROOM
    expires, shift, count = flat.steps[step, 3], flat.steps[step, 4], 0
    cutoff = min(cutoff, NEVER - 1)
    for i in range(len(nodes)):
        entry = np.uint64(nodes[i] + shift)  # numba checks a signed index for counting from the end
        parent = flat.parents[entry, 0]
        if flat.parents[entry, 1] <= cutoff and not (expires and flat.until[parent] <= cutoff):
            reached[np.uint64(count)], sources[np.uint64(count)] = parent, position + i
            count += 1
    return count


@_lean_kernel
def _meet(found: Ints, nodes: Ints, slots: Ints, first: int, met: int) -> int:
    """Replace each found node by its position in `nodes[first:met]`, appending the new ones. Returns `met`."""
    mask = len(slots) - 1
    for i in range(len(found)):
        node = found[i]
        slot = _hash(node) & mask
        place = slots[np.uint64(slot)]
        while place >= first and nodes[np.uint64(place)] != node:
            slot = (slot + 1) & mask
            place = slots[np.uint64(slot)]
        if place < first:
            nodes[np.uint64(met)], slots[np.uint64(slot)], place = node, met, met
            met += 1
        found[i] = place
    return met


@kernel
def _hash(node: int) -> int:
    return np.int64((np.uint64(node) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(34))  # type: ignore[return-value]


@kernel
def _places(runs: Ints) -> tuple[Ints, Ints]:
    """From counts by [seed, hop, type]: the totals by [type, hop], and where each starts in that order."""
    counts = np.zeros((runs.shape[2], runs.shape[1]), np.int64)
    for owner, hop, kind in np.ndindex(runs.shape):
        counts[kind, hop] += runs[owner, hop, kind]
    return counts, np.cumsum(counts).reshape(counts.shape) - counts


@kernel
def _group_nodes(met: Ints, runs: Ints, first_nodes: Ints) -> tuple[Ints, Ints]:
    """Rows and owners by table, then hop. Replaces each node in `met` by its position within its table."""
    counts, free = _places(runs)
    table_starts, nodes, done = free[:, 0].copy(), np.empty((2, counts.sum()), np.int64), 0
    for owner, hop, table in np.ndindex(runs.shape):
        count, place, first, start = runs[owner, hop, table], free[table, hop], first_nodes[table], table_starts[table]
        for i in range(count):
            read, write = np.uint64(done + i), np.uint64(place + i)
            nodes[0, write], nodes[1, write], met[read] = met[read] - first, owner, place + i - start
        free[table, hop] += count
        done += int(count)
    return nodes, counts


@kernel
def _group_edges(reached: Ints, sources: Ints, runs: Ints, places: Ints) -> tuple[Ints, Ints]:
    """Both ends of each edge by step, then hop."""
    counts, free = _places(runs)
    edges, done = np.empty((2, counts.sum()), np.int64), 0
    for owner, hop, step in np.ndindex(runs.shape):
        count, place = runs[owner, hop, step], free[step, hop]
        for i in range(count):
            read, write = np.uint64(done + i), np.uint64(place + i)
            edges[0, write], edges[1, write] = places[np.uint64(reached[read])], places[np.uint64(sources[read])]
        free[step, hop] += count
        done += int(count)
    return edges, counts
