"""An instrumented function: the original's instructions, and a tag for each value that needs one.

Each gets more parameters: its work-item, its caller's line, a variable for its result's tag, and
the tag of each of its own parameters. No block is added or split.
"""

from urtrace.kernels.ir import Lines
from urtrace.kernels.probes import VARIABLE_ORIGIN, Probe, SiteFlag
from urtrace.kernels.rewrite.accesses import AccessProbes
from urtrace.kernels.rewrite.arithmetic import probe_arithmetic
from urtrace.kernels.rewrite.barriers import probe_bypass
from urtrace.kernels.rewrite.blocks import BRANCHES, Blocks
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.excerpt import Excerpt, Statement, parameters_of
from urtrace.kernels.rewrite.function_emitter import FunctionEmitter
from urtrace.kernels.rewrite.images import declare_images
from urtrace.kernels.rewrite.tags import Tagging, Tags
from urtrace.kernels.rewrite.waits import WaitProbes
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.types import Form

_INLINE, _NO_SIDE_EFFECTS = 0x1, 0x4 | 0x8  # of a function's control
_LOSE_TAGS = ("Composite", "Vector", "ConvertPtrToU", "Bitcast", "Group", "Subgroup")  # of pointers
_GROUP_COPIES = ("GroupAsyncCopy", "GroupWaitEvents")
Tagged = dict[int, set[int]]  # by function: the positions of the parameters that need a tag


class Rewriting:
    def __init__(self, builder: Builder, excerpt: Excerpt, function: int, tagged: Tagged) -> None:
        """The first function in `tagged` is the kernel. Rewriting a call adds the callee."""
        statements = excerpt.functions[function]
        self._builder, self._statements, self._tagged = builder, statements, tagged
        self._parameters = parameters_of(statements)
        given = {self._parameters[at].result for at in tagged.get(function, ())}
        self._tags = Tags(
            builder.module, statements, given - builder.module.by_value, excerpt.shuffles
        )
        self._code = FunctionEmitter(builder, self._tags)
        self._blocks = Blocks(statements)
        self._before_barriers = self._blocks.leading_to(excerpt.synchronizes)
        self._accesses = AccessProbes(self._code)
        self._waits = WaitProbes(self._code, self._blocks, excerpt)
        self._result_tag = 0  # the caller's variable
        self._phis: list[tuple[list[int], Statement]] = []

    def instructions(self, is_inlined: bool) -> list[Instruction]:
        code, body = self._code, self._statements[1 + len(self._parameters) :]
        self._begin(is_inlined)
        code.instructions.append(body[0].instruction)
        start = len(code.instructions)
        code.instructions += (each.instruction for each in body if each.name == "Variable")
        self._code.tag_constants(id for statement in body for id in statement.inputs)
        for variable in self._tags.unset.variables:
            code.set_tag(variable, code.number(VARIABLE_ORIGIN + variable))
        for variable in self._tags.unset.from_the_start:
            self._begin_lifetime(variable)
        if self._statements[0].result == next(iter(self._tagged)):
            declare_images(code, self._parameters)
        for statement in body[1:]:
            if statement.name != "Variable":
                self._rewrite(statement)
        for operands, phi in self._phis:
            for value, block in zip(phi.inputs[::2], phi.inputs[1::2], strict=True):
                code.lines = self._first_read(phi) if self._tags.is_undefined(value) else ()
                operands += code.tag(value), block
        code.instructions[start:start] = code.variables
        return code.instructions + code.helpers

    def _begin(self, is_inlined: bool) -> None:
        builder, code = self._builder, self._code
        word, (returned, id, control, _) = builder.word, self._statements[0].operands
        more = [word, word, builder.pointer_to(word), *[word] * len(self._parameters)]
        own = [each.type for each in self._parameters]
        signature = builder.type("TypeFunction", returned, *own, *more)
        control = _INLINE if is_inlined else control & ~_NO_SIDE_EFFECTS
        code.add("Function", returned, id, control, signature)
        code.instructions += (each.instruction for each in self._parameters)
        added = [code.typed("FunctionParameter", type) for type in more]
        code.item, code.caller, self._result_tag, *tags = added
        for parameter, tag in zip(self._parameters, tags, strict=True):
            code.set_tag(parameter.result, tag)

    def _begin_lifetime(self, variable: int) -> None:
        code, size = self._code, self._tags.pointee(variable).size
        where = {"address": code.address(variable), "size": code.number(size)}
        code.probe(Probe.PRIVATE, origin=code.tag(variable), **where, name=code.name(variable))

    def _first_read(self, phi: Statement) -> Lines:
        """A phi has no line of its own, so this gives that of the first statement that takes it."""
        values, seen = [phi.result], {phi.result}
        for value in values if self._builder.module.debug.may_have_lines else ():
            for user in self._tags.users[value]:
                if user.name != "Phi" and user.lines:
                    return user.lines
                if user.result and user.result not in seen:
                    seen.add(user.result)
                    values.append(user.result)
        return ()

    def _rewrite(self, statement: Statement) -> None:
        code, tagging = self._code, self._tags.tagging(statement)
        code.lines, imports = statement.lines, self._builder.module.imports
        if statement.name == "FunctionCall" and statement.inputs[0] not in imports:
            return self._call(statement)
        if statement.name in BRANCHES:
            self._use_condition(statement)
            probe_bypass(code, statement, self._before_barriers)
        elif statement.name == "ReturnValue":
            code.add("Store", self._result_tag, code.tag(statement.inputs[0]))
        elif tagging not in (Tagging.CHOSEN, Tagging.OFFSET):
            self._expose(statement)
        own_taint = probe_arithmetic(code, statement)
        self._waits.before(statement)
        if not self._accesses.rewrite(statement):
            code.instructions.append(statement.instruction)
        self._waits.after(statement)
        if variable := self._tags.unset.begun_by(statement):
            self._begin_lifetime(variable)
        if self._tags.has(statement.result) and tagging is not Tagging.FETCHED:
            code.set_tag(
                statement.result, code.first_set(self._tag_of(statement, tagging), own_taint)
            )
        return None

    def _use_condition(self, branch: Statement) -> None:
        # An optimiser may branch on an undefined value where the source does not. It marks that
        # with a freeze, which is gone in SPIR-V. A loop's test of its counter is never such.
        is_own = self._tags.tests_a_counter(branch.inputs[0])
        flags = SiteFlag.READS if is_own else SiteFlag.HOISTED
        writes = any(map(self._tags.writes_global, self._blocks.guarded_by(branch)))
        self._code.use(branch.inputs[0], flags if writes else flags | SiteFlag.CHOOSES)

    def _expose(self, statement: Statement) -> None:
        """Tell the shim of a private pointer that loses its tag, to recognise the address by."""
        code, tags, inputs = self._code, self._tags, statement.inputs
        if statement.name == "Store":
            inputs = () if inputs[0] in tags.holders else inputs[1:]
        elif statement.name.startswith("Atomic"):
            inputs = inputs[1:]
        elif not statement.name.startswith(_LOSE_TAGS) or statement.name in _GROUP_COPIES:
            return
        for pointer in filter(tags.is_pointer, inputs):
            if tags.type(pointer).storage != "local":
                code.probe(Probe.LOSE, pointer=code.address(pointer), origin=code.tag(pointer))

    def _call(self, statement: Statement) -> None:
        code, (callee, *arguments) = self._code, statement.inputs
        positions = {at for at, id in enumerate(arguments) if self._tags.has(id)}
        self._tagged.setdefault(callee, set()).update(positions)
        result_tag = code.temporary(self._builder.word)
        more = code.item, code.line(), result_tag, *map(code.tag, arguments)
        code.add("FunctionCall", *statement.operands, *more)
        if self._tags.has(statement.result):
            code.set_tag(statement.result, code.word("Load", result_tag))

    def _tag_of(self, statement: Statement, tagging: Tagging) -> int:
        code, inputs = self._code, statement.inputs
        match tagging:
            case Tagging.ROOT:
                return code.address(statement.result)
            case Tagging.MOVED:
                return code.tag(inputs[0])
            case Tagging.OFFSET:
                return code.first_set(*map(code.tag, inputs[1:]), code.tag(inputs[0]))
            case Tagging.MIXED:
                return code.if_all_set(*map(code.tag, inputs))
            case Tagging.CHOSEN if statement.name == "Phi":
                operands = [self._builder.word, self._builder.new_id()]
                code.instructions.append(Instruction(statement.opcode, operands))
                self._phis.append((operands, statement))  # its sources may be yet to come
                return operands[1]
            case Tagging.CHOSEN:
                return self._select(statement)
        return code.computed(self._of_operands(statement))

    def _select(self, statement: Statement) -> int:
        code, (condition, *choices) = self._code, statement.inputs
        tags = list(map(self._code.tag, choices))
        if self._tags.type(condition).form is not Form.INTEGER:
            return code.if_all_set(*tags)
        chosen = code.word("Select", condition, *tags)
        if self._tags.is_pointer(statement.result):
            return chosen
        doubt = code.computed(self._code.tag(condition))
        if statement.type == self._builder.bool:  # compilers write "and" and "or" as a select
            doubt = self._unless(code.typed("LogicalEqual", statement.type, *choices), doubt)
        return code.first_set(chosen, doubt)

    def _of_operands(self, statement: Statement) -> int:
        """An operand's taint does not count where the other operand decides the result alone."""
        code, tags = self._code, list(map(self._code.tag, statement.inputs))
        if statement.name not in ("LogicalAnd", "LogicalOr", "IMul"):
            return code.first_set(*tags)
        both = code.if_all_set(*tags)
        if self._tags.type(statement.result).form is not Form.INTEGER:
            return both
        others = zip(reversed(statement.inputs), tags, strict=True)
        counting = (self._unless(self._decides(statement, id), tag) for id, tag in others)
        return code.first_set(*counting, both)

    def _decides(self, statement: Statement, operand: int) -> int:
        code, boolean = self._code, self._builder.bool
        if statement.name == "IMul":
            return code.typed("IEqual", boolean, self._code.widened(operand), code.zero)
        is_or = statement.name == "LogicalOr"
        return operand if is_or else code.typed("LogicalNot", boolean, operand)

    def _unless(self, condition: int, taint: int) -> int:
        none = self._code.zero
        return none if taint == none else self._code.word("Select", condition, none, taint)
