"""An instrumented function: the original's instructions, and a tag for each value that needs one.

Each gets more parameters: its work-item, its caller's line, a variable for its result's tag, and
the tag of each of its own parameters. No block is added or split.
"""

from collections.abc import Sequence

from urtrace.kernels.probes import Probe
from urtrace.kernels.rewrite.accesses import AccessProbes
from urtrace.kernels.rewrite.builder import Builder, instruction
from urtrace.kernels.rewrite.context import Context
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.excerpt import Statement
from urtrace.kernels.rewrite.tags import Tagging, Tags
from urtrace.kernels.spirv.binary import Instruction
from urtrace.kernels.types import Form

_INLINE, _NO_SIDE_EFFECTS = 0x1, 0x4 | 0x8  # of a function's control
Tagged = dict[int, set[int]]  # by function: the positions of the parameters that need a tag


class Rewriting:
    def __init__(self, builder: Builder, statements: Sequence[Statement], tagged: Tagged) -> None:
        """It adds its callees to `tagged`."""
        self._builder, self._statements, self._tagged = builder, statements, tagged
        self._parameters = [each for each in statements if each.name == "FunctionParameter"]
        given = {self._parameters[at].result for at in tagged.get(statements[0].result, ())}
        self._tags = Tags(builder.module, statements, given - builder.module.by_value)
        self._code = Emitter(builder)
        self._context = Context(builder, self._code, self._tags)
        self._accesses = AccessProbes(builder, self._context)
        self._result_tag = 0  # the caller's variable
        self._phis: list[tuple[list[int], Statement]] = []

    def instructions(self, is_inlined: bool) -> list[Instruction]:
        code, body = self._code, self._statements[1 + len(self._parameters) :]
        self._begin(is_inlined)
        code.instructions.append(Instruction(body[0].opcode, body[0].operands))
        start = len(code.instructions)
        code.instructions += (
            Instruction(s.opcode, s.operands) for s in body if s.name == "Variable"
        )
        self._context.tag_constants(id for statement in body for id in statement.inputs)
        for statement in body[1:]:
            if statement.name != "Variable":
                self._rewrite(statement)
        for operands, phi in self._phis:
            for value, block in zip(phi.inputs[::2], phi.inputs[1::2], strict=True):
                operands += self._context.tag(value), block
        code.instructions[start:start] = code.variables
        return code.instructions

    def _begin(self, is_inlined: bool) -> None:
        builder, code, context = self._builder, self._code, self._context
        word, (returned, id, control, _) = builder.word, self._statements[0].operands
        more = [word, word, builder.pointer_to(word), *[word] * len(self._parameters)]
        own = [each.type for each in self._parameters]
        signature = builder.type("TypeFunction", returned, *own, *more)
        control = _INLINE if is_inlined else control & ~_NO_SIDE_EFFECTS
        code.add("Function", returned, id, control, signature)
        code.instructions += (instruction(each.name, *each.operands) for each in self._parameters)
        added = [code.typed("FunctionParameter", type) for type in more]
        context.item, context.caller, self._result_tag, *tags = added
        for parameter, tag in zip(self._parameters, tags, strict=True):
            context.set_tag(parameter.result, tag)

    def _rewrite(self, statement: Statement) -> None:
        code, context, tagging = self._code, self._context, self._tags.tagging(statement)
        if (
            statement.name == "FunctionCall"
            and statement.inputs[0] not in self._builder.module.imports
        ):
            return self._call(statement)
        if statement.name in ("BranchConditional", "Switch"):
            context.use(statement, statement.inputs[0])
        elif statement.name == "ReturnValue":
            code.add("Store", self._result_tag, context.tag(statement.inputs[0]))
        elif tagging not in (Tagging.CHOSEN, Tagging.OFFSET):
            self._expose(statement)
        if not self._accesses.rewrite(statement):
            code.instructions.append(Instruction(statement.opcode, statement.operands))
        if self._tags.has(statement.result) and tagging is not Tagging.FETCHED:
            context.set_tag(statement.result, self._tag_of(statement, tagging))
        return None

    def _expose(self, statement: Statement) -> None:
        """Tell the shim of a private pointer that loses its tag, so that it knows it later."""
        code, tags, inputs = self._code, self._tags, statement.inputs
        if statement.name == "Store":
            inputs = () if inputs[0] in tags.holders else inputs[1:]
        elif statement.name.startswith("Atomic"):
            inputs = inputs[1:]
        elif not statement.name.startswith(
            ("Composite", "ConvertPtrToU", "Bitcast", "Group", "Subgroup")
        ):
            return
        for pointer in filter(tags.is_pointer, inputs):
            if tags.type(pointer).storage != "local":
                origin = self._context.tag(pointer)
                self._context.probe(Probe.EXPOSE, address=code.address(pointer), origin=origin)

    def _call(self, statement: Statement) -> None:
        code, context, (callee, *arguments) = self._code, self._context, statement.inputs
        positions = {at for at, id in enumerate(arguments) if self._tags.has(id)}
        self._tagged.setdefault(callee, set()).update(positions)
        result_tag = context.temporary(self._builder.word)
        more = context.item, context.line(statement), result_tag, *map(context.tag, arguments)
        code.add("FunctionCall", *statement.operands, *more)
        if self._tags.has(statement.result):
            context.set_tag(statement.result, code.word("Load", result_tag))

    def _tag_of(self, statement: Statement, tagging: Tagging) -> int:
        code, context, inputs = self._code, self._context, statement.inputs
        match tagging:
            case Tagging.ROOT:
                return code.address(statement.result)
            case Tagging.MOVED:
                return context.tag(inputs[0])
            case Tagging.OFFSET:
                return code.first_set(*map(context.tag, inputs[1:]), context.tag(inputs[0]))
            case Tagging.MIXED:
                return code.if_all_set(*map(context.tag, inputs))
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
        tags = list(map(self._context.tag, choices))
        if self._tags.type(condition).form is not Form.INTEGER:
            return code.if_all_set(*tags)
        chosen = code.word("Select", condition, *tags)
        if self._tags.is_pointer(statement.result):
            return chosen
        doubt = code.computed(self._context.tag(condition))
        if (
            self._tags.type_id(statement.result) == self._builder.bool
        ):  # an "and" or an "or" in disguise
            doubt = self._unless(self._code.typed("LogicalEqual", statement.type, *choices), doubt)
        return code.first_set(chosen, doubt)

    def _of_operands(self, statement: Statement) -> int:
        """An operand's taint does not count where the other operand decides the result alone."""
        code, tags = self._code, list(map(self._context.tag, statement.inputs))
        if statement.name not in ("LogicalAnd", "LogicalOr", "IMul"):
            return code.first_set(*tags)
        both = code.if_all_set(*tags)
        if self._tags.type(statement.result).form is not Form.INTEGER:
            return both
        others = zip(reversed(statement.inputs), tags, strict=True)
        return code.first_set(
            *(self._unless(self._decides(statement, id), tag) for id, tag in others), both
        )

    def _decides(self, statement: Statement, operand: int) -> int:
        code, boolean = self._code, self._builder.bool
        if statement.name == "IMul":
            return code.typed("IEqual", boolean, self._context.widened(operand), code.number(0))
        return (
            operand if statement.name == "LogicalOr" else code.typed("LogicalNot", boolean, operand)
        )

    def _unless(self, condition: int, taint: int) -> int:
        none = self._code.number(0)
        return none if taint == none else self._code.word("Select", condition, none, taint)
