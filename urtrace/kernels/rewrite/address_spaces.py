"""Address spaces: whether a dynamic pointer may lead to global, to local or to private memory.

At -O0 a SYCL kernel keeps its arguments in its lambda's object, and one function serves many
variables, so most pointers are generic and dynamic. A dry run must tell their stores apart.
"""

from collections import defaultdict
from collections.abc import Iterable

from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.graph import reached
from urtrace.kernels.rewrite.roots import RootKind, Roots
from urtrace.kernels.types import Form

_ANY, _POINTER_SIZE = ("global", "local", "private"), 8
_ELSEWHERE = 0  # stands for all memory but the private variables

# A root; or by its negative id, the pointers that a variable holds; or an address space.
_Node = int | str


class AddressSpaces:
    def __init__(self, roots: Roots) -> None:
        self._roots, self._values = roots, roots.values
        self._held: dict[int, list[_Node]] = defaultdict(list, {_ELSEWHERE: ["global"]})
        for statement, uses in roots.uses:
            for use in (each for each in uses if each.writes):
                for place in self._places(use.pointer):
                    self._held[place] += self._written_by(statement)
        self._found: dict[int, set[str]] = {}

    def of(self, root: int) -> set[str]:
        if root not in self._found:
            seen = reached(list[_Node]([root]), self._sources)
            found = {each for each in seen if isinstance(each, str)}
            self._found[root] = found or set(_ANY)  # it has been made of an integer
        return self._found[root]

    def _places(self, pointer: int) -> set[int]:
        """The memory that it may point to."""
        roots, behind = self._roots, self._roots.behind([pointer])
        if RootKind.DYNAMIC in map(roots.kind, behind):
            behind |= roots.lost
        return {-each if roots.kind(each) is RootKind.PRIVATE else _ELSEWHERE for each in behind}

    def _written_by(self, write: Statement) -> Iterable[_Node]:
        if write.name.startswith("CopyMemory"):
            return self._places(write.inputs[1])
        if write.name != "Store":
            is_atomic = write.name.startswith("Atomic") and not self._values.is_pointer(
                write.result
            )
            return () if is_atomic or write.extended else _ANY
        type, made = self._values.type(value := write.inputs[1]), self._values.definition(value)
        if type.form is Form.POINTER:  # a local member is never loaded as a generic pointer
            return () if type.storage == "local" else self._roots.of(value)
        if made and made.name == "Load" and type.size >= _POINTER_SIZE:  # it may copy a pointer
            return self._places(made.inputs[0])
        if made and made.name == "ConvertPtrToU":
            return self._roots.of(made.inputs[0])
        return _ANY * any(leaf.form is Form.POINTER for _, leaf in type.leaves)

    def _sources(self, node: _Node) -> Iterable[_Node]:
        roots = self._roots
        if isinstance(node, str):
            return ()
        if node <= 0:
            copied = (place for id in roots.passed[-node] for place in self._places(id))
            is_given = -node in roots.slots.values()
            return [*self._held[node], *copied, *["global"] * is_given]
        kind, storage = roots.kind(node), self._values.type(node).storage
        if kind is RootKind.PRIVATE or storage in ("local", "private"):
            return ["local" if storage == "local" else "private"]
        if kind is RootKind.NULL:
            return ()
        if (
            kind is not RootKind.DYNAMIC
            or self._values.type_id(node) in roots.module.global_pointers
        ):
            return ["global"]
        if node in roots.merged:
            return roots.behind([node])
        made = self._values.definition(node)
        return self._places(made.inputs[0]) if made and made.name == "Load" else _ANY
