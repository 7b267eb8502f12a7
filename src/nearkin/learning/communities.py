"""Cuts a graph into communities by the constant Potts objective (Traag and others, 2011).

A community earns the strength of each link inside it, and pays a threshold for each pair of its
members. The search is Louvain's, of moves of whole communities and of single nodes, with Leiden's
queue of those that are worth another look.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import jit, simd
from nearkin.runtime.arrays import Floats, Offsets, Rows
from nearkin.runtime.jit import kernel, subroutine
from nearkin.weights.groups import Groups

#: Gains this small are rounding, and taking them might never end.
_NOISE = 1e-9


class Graph(NamedTuple):
    """Node i has the links `offsets[i]` to `offsets[i + 1]`. Each is listed at both its ends."""

    offsets: Offsets
    neighbours: NDArray[np.uint32]
    strengths: NDArray[np.float32]

    @classmethod
    def of(cls, size: int, left: Rows, right: Rows, strengths: Floats) -> Graph:
        """The strengths of a link that is given twice add up."""
        ends, others = np.concatenate([left, right]), np.concatenate([right, left])
        jit.expect(3 * len(ends))
        graph = cls(
            np.concatenate([[0], np.cumsum(np.bincount(ends, minlength=size))]),
            np.empty(len(ends), np.uint32),
            np.empty(len(ends), np.float32),
        )
        _fill(graph, ends, others, np.tile(strengths, 2), np.empty(size, np.int64))
        used = graph.offsets[-1]
        return cls(graph.offsets, graph.neighbours[:used], graph.strengths[:used])

    @property
    def size(self) -> int:
        return len(self.offsets) - 1


class _Scratch(NamedTuple):
    homes: NDArray[np.uint32]  #: by node: its community
    sizes: Rows  #: by community
    pull: Floats  #: by community: the links to it from the unit at hand
    touched: NDArray[np.uint32]
    queue: Rows
    waiting: NDArray[np.bool_]  #: by unit


def improved(graph: Graph, communities: Rows, threshold: float) -> Rows:
    """Each node's community, from a start that suited a threshold a little higher."""
    jit.expect(6 * (len(graph.neighbours) + graph.size))
    communities = _moved(graph, Groups.of(communities), communities, communities, threshold)
    nodes = np.arange(graph.size)
    return _moved(graph, Groups(np.arange(graph.size + 1), nodes), nodes, communities, threshold)


def connected(graph: Graph, communities: Rows) -> Rows:
    """The communities' connected parts, numbered by their first nodes. They earn no less."""
    parts = np.full(graph.size, -1)
    _connect(graph, communities, parts, np.empty(graph.size, np.int64))
    return parts


def _moved(graph: Graph, units: Groups, unit_of: Rows, communities: Rows, threshold: float) -> Rows:
    """Move units, which are sets of nodes within one community."""
    count, size = len(units.sizes), graph.size
    scratch = _Scratch(
        communities.astype(np.uint32),
        np.bincount(communities, minlength=size + count),
        np.zeros(size + count + 1),
        np.empty(size + 1, np.uint32),
        np.arange(count),
        np.ones(count, np.bool_),
    )
    _move(graph, units, unit_of, threshold, scratch)
    return (np.cumsum(scratch.sizes > 0) - 1)[scratch.homes]


@kernel
def _fill(graph: Graph, ends: Rows, others: Rows, strengths: Floats, places: Rows) -> None:
    offsets = graph.offsets
    for node in range(len(places)):
        places[node] = offsets[node]
    for i in range(len(ends)):
        at = places[ends[i]]
        graph.neighbours[at], graph.strengths[at], places[ends[i]] = others[i], strengths[i], at + 1
    for node in range(len(places)):
        places[node] = -1
    size = 0
    for node in range(len(places)):
        start, offsets[node] = offsets[node], size
        for at in range(start, offsets[node + 1]):
            other, strength = graph.neighbours[at], graph.strengths[at]
            if places[other] >= offsets[node]:
                graph.strengths[places[other]] += strength
            else:
                graph.neighbours[size], graph.strengths[size], places[other] = other, strength, size
                size += 1
    offsets[-1] = size


@kernel
def _move(graph: Graph, units: Groups, unit_of: Rows, threshold: float, scratch: _Scratch) -> None:
    """Put each unit where it earns most, and look again at the neighbours of any that moves."""
    homes, sizes, pull, touched, queue, waiting = scratch
    head, queued = 0, len(queue)
    while queued:
        unit = queue[head]
        head, queued, waiting[unit] = (head + 1) % len(queue), queued - 1, False
        members = units.members[units.offsets[unit] : units.offsets[unit + 1]]
        old, price = np.int64(homes[members[0]]), threshold * len(members)
        count = _weigh_links(graph, members, homes, pull, touched)
        sizes[old] -= len(members)
        best, most = old, pull[old] - price * sizes[old]
        apart = len(homes) + unit
        if most < -_NOISE and sizes[apart] == 0:
            best, most = apart, 0.0
        for community in touched[:count]:
            links, pull[community] = pull[community], 0
            if links > most and links - price * sizes[community] > most + _NOISE:
                best, most = np.int64(community), links - price * sizes[community]
        sizes[best] += len(members)
        for node in members:
            homes[node] = best
        for node in members if best != old else members[:0]:
            for other in graph.neighbours[graph.offsets[node] : graph.offsets[node + 1]]:
                if homes[other] != best and not waiting[unit_of[other]]:
                    queue[(head + queued) % len(queue)] = unit_of[other]
                    queued, waiting[unit_of[other]] = queued + 1, True


@subroutine
def _weigh_links(graph: Graph, members: Rows, homes: Any, pull: Floats, touched: Any) -> int:
    """The members first move to a community that counts as touched already, so that the links
    among them need no branch."""
    count, pull[-1] = 0, 1
    for node in members:
        homes[node] = len(pull) - 1
    for i in range(len(members)):
        upcoming = graph.offsets[members[min(i + 2, len(members) - 1)]]
        simd.prefetch(graph.neighbours, upcoming)
        simd.prefetch(graph.strengths, upcoming)
        node = members[i]
        for at in range(np.uint64(graph.offsets[node]), np.uint64(graph.offsets[node + 1])):
            touched[np.uint64(count)] = community = homes[graph.neighbours[at]]
            count += 1 if pull[community] == 0 else 0
            pull[community] += graph.strengths[at]
    return count


@kernel
def _connect(graph: Graph, communities: Rows, parts: Rows, stack: Rows) -> None:
    count = 0
    for first in range(len(parts)):
        if parts[first] < 0:
            stack[0], parts[first], size = first, count, 1
            while size:
                size -= 1
                node = stack[size]
                for other in graph.neighbours[graph.offsets[node] : graph.offsets[node + 1]]:
                    if parts[other] < 0 and communities[other] == communities[first]:
                        stack[size], parts[other] = other, count
                        size += 1
            count += 1
