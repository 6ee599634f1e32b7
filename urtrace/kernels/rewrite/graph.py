"""The walk of a graph, which the analyses of a kernel share."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Node = TypeVar("_Node")


def reached(nodes: Iterable[_Node], following: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    """The nodes, and all that they lead to."""
    found, waiting = set[_Node](), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += following(node)
    return found
