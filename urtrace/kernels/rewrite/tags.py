"""Tags: the extra word that goes with a value. A pointer's is its origin, a number's its taint.

Most values need no tag, since they are known to be untainted, or to point to private memory. This
finds the others.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.unset import UnsetVariables
from urtrace.kernels.rewrite.values import Values
from urtrace.kernels.spirv import kinds
from urtrace.kernels.spirv.module import SpirvModule
from urtrace.kernels.spirv.names import OPCODES

_CONVERSIONS = range(OPCODES["ConvertFToU"], OPCODES["Bitcast"] + 1)
_ARITHMETIC = range(OPCODES["SNegate"], OPCODES["BitCount"] + 1)
_STEPS = ("IAdd", "ISub")
_EXTRACTS = ("CompositeExtract", "VectorExtractDynamic")
# A part of the result may be untainted although an operand is tainted.
_MIXES = ("CompositeConstruct", "CompositeInsert", "VectorShuffle", "BitwiseAnd", "BitwiseOr")


class Tagging(Enum):
    """How a result's tag follows from those of its inputs."""

    NONE = auto()
    MOVED = auto()  # from the first
    MIXED = auto()  # only if all are tainted
    COMPUTED = auto()  # if any is
    CHOSEN = auto()  # by a select or a phi
    OFFSET = auto()  # a pointer keeps its origin, unless an index is tainted
    ROOT = auto()  # a pointer is its own origin
    FETCHED = auto()  # from memory, from a call, or from another work-item


class Tags(Values):
    def __init__(
        self,
        module: SpirvModule,
        statements: Sequence[Statement],
        given: Iterable[int],
        shuffles: bool,
    ) -> None:
        """`given` are the parameters that need a tag. `shuffles` is true of the whole kernel."""
        super().__init__(module, statements)
        self.unset = UnsetVariables(module, statements, shuffles)
        # Those of the `variables` that are always set hold a tag too.
        self.holders = {p: id for p, id in self.variables.items() if id not in self.unset.variables}
        self.users: dict[int, list[Statement]] = defaultdict(list)
        feeds: dict[int, list[int]] = defaultdict(list)
        waiting = [*given, *self.unset.variables]
        for statement in statements:
            for id in statement.inputs:
                self.users[id].append(statement)
            tagged, sources = self._sources(statement)
            if sources is None or any(map(self._is_tagged_constant, sources)):
                waiting.append(tagged)
            for source in sources or ():
                feeds[source].append(tagged)
        self._tagged: set[int] = set()  # what a variable holds goes by its negative id
        while waiting:
            if (id := waiting.pop()) not in self._tagged:
                self._tagged.add(id)
                waiting += feeds[id]

    def has(self, id: int) -> bool:
        return id in self._tagged or self._is_tagged_constant(id)

    def is_only_computed_with(self, id: int) -> bool:
        return all(self.tagging(user) is Tagging.COMPUTED for user in self.users[id])

    def may_be_undefined(self, statement: Statement) -> bool:
        """Whether some values of its operands leave its result undefined."""
        if statement.name not in kinds.DIVISIONS:
            return statement.name in kinds.FLOAT_TO_INTEGER
        divisor, module = statement.inputs[1], self._module
        is_fixed = module.declared.get(divisor, ("",))[0] in ("Constant", "ConstantComposite")
        return not is_fixed or module.numbers.get(divisor) == 0

    def writes_global(self, statement: Statement) -> bool:
        """Whether it certainly does. A generic pointer may lead to any memory."""
        name, inputs = statement.name, statement.inputs
        if statement.extended.startswith("vstore"):
            inputs = inputs[2:]
        elif not name.startswith(("Store", "CopyMemory", "Atomic")) or name == "AtomicLoad":
            return False
        made = self._definitions.get(inputs[0])
        pointer = made.inputs[0] if made and made.name == "PtrCastToGeneric" else inputs[0]
        return self.type_id(pointer) in self._module.global_pointers

    def tests_a_counter(self, condition: int) -> bool:
        """Whether it compares a value that a loop counts up or down from an undefined start."""
        test = self._definitions.get(condition)
        return any(map(self._is_counter, test.inputs)) if test and self.has(condition) else False

    def _is_counter(self, id: int) -> bool:
        made = self._definitions.get(id)
        if made and made.name in ("SConvert", "UConvert", *_STEPS):
            made = self._definitions.get(made.inputs[0])
        if not made or made.name != "Phi" or len(made.inputs) != 4:
            return False
        start, step = sorted(made.inputs[::2], key=self.is_undefined, reverse=True)
        change = self._definitions.get(step)
        is_step = change is not None and change.name in _STEPS and made.result in change.inputs
        return is_step and self.is_undefined(start)

    def indexed_variable(self, pointer: int) -> tuple[int, list[int]] | None:
        """The private or constant variable that this pointer indexes, if some of the indexes are
        not constant, and those indexes."""
        declared, varying = self._module.declared, []
        for _ in self._definitions:
            made = self._definitions.get(pointer)
            if not made or self.tagging(made) is not Tagging.OFFSET:
                break
            pointer, *indexes = made.inputs
            varying += [id for id in indexes if id not in declared or self.is_undefined(id)]
        pointer = self.root_of(pointer) if pointer in declared else pointer
        name = made.name if made else declared[pointer][0] if pointer in declared else ""
        is_own = name == "Variable" and pointer not in self._module.imports
        is_sized = self.pointee(pointer).is_laid_out
        return (pointer, varying) if varying and is_own and is_sized else None

    def tagging(self, statement: Statement) -> Tagging:
        name, inputs = statement.name, statement.inputs
        if name in ("Phi", "Select"):
            return Tagging.CHOSEN
        if name == "Load" or (name == "FunctionCall" and inputs[0] not in self._module.imports):
            return Tagging.FETCHED if statement.type in self._module.types else Tagging.NONE
        extended = statement.extended
        if extended == "vloadn" or name in kinds.PIXEL_READS:
            return Tagging.FETCHED
        if name in kinds.SHUFFLES and not self.is_pointer(statement.result):
            return Tagging.FETCHED
        if name in ("Function", "FunctionParameter", "Variable") or not statement.result:
            return Tagging.NONE
        if self.is_pointer(statement.result):
            is_cast = name in kinds.IDENTITIES and self.is_pointer(inputs[0])
            return Tagging.OFFSET if is_cast or "AccessChain" in name else Tagging.ROOT
        if not inputs or any(map(self.is_pointer, inputs)):
            return Tagging.NONE
        if name in kinds.IDENTITIES or name in _EXTRACTS or statement.opcode in _CONVERSIONS:
            return Tagging.MOVED
        if name in _MIXES or extended in ("shuffle", "shuffle2", "bitselect", "select"):
            return Tagging.MIXED
        is_arithmetic = statement.opcode in _ARITHMETIC or name == "ExtInst"
        return Tagging.COMPUTED if is_arithmetic else Tagging.NONE

    def _sources(self, statement: Statement) -> tuple[int, Sequence[int] | None]:
        """The id that it may tag, and those that pass their tags to it. None if it always does."""
        result, inputs = statement.result, statement.inputs
        if statement.name == "Store" and inputs[0] in self.holders:
            return -self.holders[inputs[0]], inputs[1:]
        if statement.name == "Load" and inputs[0] in self.holders:
            return result, [-self.holders[inputs[0]]]
        if self.may_be_undefined(statement):
            return result, None
        match self.tagging(statement):
            case Tagging.NONE:
                return result, ()
            case Tagging.FETCHED if statement.name == "Load" and not self.is_pointer(result):
                return result, inputs
            case Tagging.ROOT | Tagging.FETCHED:
                return result, None
            case Tagging.MIXED:  # each vector is put together from an undefined one
                return result, [id for id in inputs if not self.is_undefined(id)]
            case Tagging.OFFSET | Tagging.MOVED:
                return result, inputs[:1]
            case Tagging.CHOSEN if statement.name == "Select" and self.is_pointer(result):
                return result, inputs[1:]
        return result, inputs

    def _is_tagged_constant(self, id: int) -> bool:
        """An undefined value has a tag, and so has a null pointer, or one to a local array."""
        if id not in self._module.declared or not self.is_pointer(id):
            return self.is_undefined(id)
        name, _ = self._module.declared[root := self.root_of(id)]
        return self.type(root).storage == "local" or name != "Variable"
