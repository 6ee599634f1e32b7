"""The device functions that inline checks call on a GPU, to look up an address or judge an access.

gpu_protocol.py says what they do.
"""

from collections.abc import Callable

from urtrace.kernels.gpu_protocol import (
    FAULT_STRIDE,
    GPU_FAULTS,
    NO_LIMIT,
    SPACE_IS_NEVER_VALID,
    SPACE_MAY_BE_REACHED,
    TABLE_ROWS_SHIFT,
    AddressRow,
    GpuFault,
    GpuLaunch,
    MailboxHead,
    offset_in,
    size_of,
)
from urtrace.kernels.probes import (
    MAX_LINES,
    SITE_SIZE_SHIFT,
    SPACE_IS_AT_START,
    SPACE_IS_CERTAIN,
    PointerLimits,
)
from urtrace.kernels.rewrite.builder import Builder
from urtrace.kernels.rewrite.emitter import Emitter
from urtrace.kernels.rewrite.limits import holds, join
from urtrace.kernels.spirv.binary import Instruction

_VOLATILE = 0x1
_DONT_INLINE = 0x2  # or a kernel with a few dozen accesses may take minutes to build
_ALL_DEVICES, _DEVICE, _RELAXED, _GLOBAL_FENCE = 0, 1, 0, 0x210


class GpuJudge:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._search, self._judge = builder.new_id(), builder.new_id()

    def look_up(self, code: Emitter, launch: GpuLaunch, address: int) -> PointerLimits:
        row = code.word("FunctionCall", self._search, launch.mailbox, launch.table, address)
        fields = (_place(code, row, AddressRow, each) for each in PointerLimits._fields)
        return PointerLimits(*(code.word("Load", each) for each in fields))

    def allows(
        self, code: Emitter, launch: GpuLaunch, limits: PointerLimits, site: int, address: int
    ) -> int:
        """Whether an access that has failed its test is still to be made."""
        item = code.axes("GlobalInvocationId")
        return code.test("FunctionCall", self._judge, *launch, *limits, site, address, *item)

    def functions(self) -> list[Instruction]:
        """Call it last, once all lines have their numbers."""
        builder, words = self._builder, len(GpuLaunch._fields + PointerLimits._fields) + 5
        search = self._function(self._search, builder.word, 3, self._search_table)
        return search + self._function(self._judge, builder.bool, words, self._judge_access)

    def _function(
        self, id: int, result: int, words: int, body: Callable[..., None]
    ) -> list[Instruction]:
        code, types = Emitter(self._builder), [self._builder.word] * words
        code.add(
            "Function", result, id, _DONT_INLINE, self._builder.type("TypeFunction", result, *types)
        )
        body(code, *(code.word("FunctionParameter") for _ in types))
        code.add("FunctionEnd")
        return code.instructions

    def _search_table(self, code: Emitter, mailbox: int, table: int, address: int) -> None:
        """It returns the address of a row."""
        number, entry = code.number, code.label()
        first = code.word("IAdd", mailbox, code.masked(table, (1 << TABLE_ROWS_SHIFT) - 1))
        count = code.word("ShiftRightLogical", table, number(TABLE_ROWS_SHIFT))
        loop, end, next_row, next_rest = (self._builder.new_id() for _ in range(4))
        join(code, loop)
        row = code.word("Phi", first, entry, next_row, loop)
        rest = code.word("Phi", count, entry, next_rest, loop)
        half = code.word("ShiftRightLogical", rest, number(1))
        middle = code.word("IAdd", row, code.word("IMul", half, number(size_of(AddressRow))))
        begins = code.word("Load", _place(code, middle, AddressRow, "first"))
        is_later = code.test("ULessThanEqual", begins, address)
        code.add("Select", self._builder.word, next_row, is_later, middle, row)
        code.add("ISub", self._builder.word, next_rest, rest, half)
        code.add("BranchConditional", code.test("UGreaterThan", next_rest, number(1)), loop, end)
        code.label(end)
        code.add("ReturnValue", next_row)

    def _judge_access(self, code: Emitter, *given: int) -> None:
        launch, limits, (site, address, *item) = (
            GpuLaunch(*given[:3]),
            PointerLimits(*given[3:6]),
            given[6:],
        )
        code.label()
        fault = GpuFault._make((site, address, *limits, *[code.zero] * 3, *item, launch.serial))
        unsure, certain = self._builder.new_id(), self._builder.new_id()
        code.add("BranchConditional", code.has(limits.space, SPACE_IS_CERTAIN), certain, unsure)
        code.label(certain)
        self._report(code, launch, fault, code.is_set(code.zero))
        code.label(unsure)
        landed = self.look_up(code, launch, address)
        is_end = code.test("IEqual", code.word("IAdd", landed.start, landed.size), limits.start)
        is_free = _either(code, is_end, code.lacks(limits.space, SPACE_IS_AT_START))
        is_sized = code.test("INotEqual", landed.size, code.number(NO_LIMIT))
        has_no_room = code.test("IEqual", limits.size, code.zero)
        is_meant = _either(code, has_no_room, _both(code, is_sized, is_free))
        size = code.word("ShiftRightLogical", site, code.number(SITE_SIZE_SHIFT))
        is_right = _both(code, is_meant, holds(code, landed, address, size))
        _return_if(code, is_right, is_right)
        changed = code.word(
            "Load", _place(code, launch.mailbox, MailboxHead, "out_of_date"), _VOLATILE
        )
        is_late = code.test("ULessThanEqual", launch.serial, changed)
        may_be_new = _both(code, is_late, code.lacks(landed.space, SPACE_IS_NEVER_VALID))
        fault = fault._replace(
            landed_start=landed.start,
            landed_space=landed.space,
            is_out_of_date=code.word("Select", is_late, code.number(1), code.zero),
        )
        self._report(
            code,
            launch,
            fault,
            _either(code, may_be_new, code.has(landed.space, SPACE_MAY_BE_REACHED)),
        )

    def _report(self, code: Emitter, launch: GpuLaunch, fault: GpuFault, result: int) -> None:
        """The first work-item to raise its line's word to the launch's serial writes the fault."""
        builder, number, small = self._builder, code.number, self._builder.small_number
        line, integer = code.masked(fault.site, MAX_LINES - 1), builder.type("TypeInt", 32, 0)
        reported = builder.own_array(integer, len(builder.lines.in_order()))
        word = code.typed(
            "InBoundsPtrAccessChain",
            builder.pointer_to(integer, "CrossWorkgroup"),
            reported,
            code.zero,
            line,
        )
        serial = code.typed("UConvert", integer, launch.serial)
        _return_if(
            code,
            code.test("UGreaterThanEqual", code.typed("Load", integer, word, _VOLATILE), serial),
            result,
        )
        before = code.typed("AtomicUMax", integer, word, small(_DEVICE), small(_RELAXED), serial)
        _return_if(code, code.test("UGreaterThanEqual", before, serial), result)
        index = code.word("IAdd", code.word("IMul", launch.serial, number(FAULT_STRIDE)), line)
        offset = code.word("IMul", code.masked(index, GPU_FAULTS - 1), number(size_of(GpuFault)))
        head = number(size_of(MailboxHead))
        place = code.word("IAdd", code.word("IAdd", launch.mailbox, offset), head)
        taken, free, end = (builder.new_id() for _ in range(3))
        is_taken = code.is_set(
            code.word("Load", _place(code, place, GpuFault, "serial"), _VOLATILE)
        )
        code.add("BranchConditional", is_taken, taken, free)
        code.label(taken)
        self._publish(code, _place(code, launch.mailbox, MailboxHead, "has_lost_faults"), launch)
        code.add("Branch", end)
        code.label(free)
        for name, value in list(fault._asdict().items())[:-1]:
            code.add("Store", _place(code, place, GpuFault, name), value, _VOLATILE)
        self._publish(code, _place(code, place, GpuFault, "serial"), launch)
        join(code, end)
        self._publish(code, _place(code, launch.mailbox, MailboxHead, "has_faults"), launch)
        code.add("ReturnValue", result)

    def _publish(self, code: Emitter, word: int, launch: GpuLaunch) -> None:
        code.add("MemoryBarrier", *map(self._builder.small_number, (_ALL_DEVICES, _GLOBAL_FENCE)))
        code.add("Store", word, launch.serial, _VOLATILE)


def _place(code: Emitter, start: int, struct: type[tuple[int, ...]], field: str) -> int:
    address = code.word("IAdd", start, code.number(offset_in(struct, field)))
    type = code.builder.pointer_to(code.builder.word, "CrossWorkgroup")
    return code.typed("ConvertUToPtr", type, address)


def _both(code: Emitter, one: int, other: int) -> int:
    return code.test("LogicalAnd", one, other)


def _either(code: Emitter, one: int, other: int) -> int:
    return code.test("LogicalOr", one, other)


def _return_if(code: Emitter, condition: int, result: int) -> None:
    leaving, staying = code.builder.new_id(), code.builder.new_id()
    code.add("BranchConditional", condition, leaving, staying)
    code.label(leaving)
    code.add("ReturnValue", result)
    code.label(staying)
