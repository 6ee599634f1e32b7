"""Holes: the bytes in which one pass of a loop may differ from another, and be checked the same.

Those are times, the handles of objects that the passes make, and values that no check looks at.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from urtrace.check.checker import Checker
from urtrace.check.loops.fields import RawField, fields_by_record
from urtrace.check.plans import Plan
from urtrace.state.model import Object
from urtrace.state.passes import REPEATABLE, WatchedPasses
from urtrace.trace.batch import Batch
from urtrace.trace.records import Enter, Exit, Record

# The places of these fields in their records, which begin with a tag.
_ARGUMENTS, _TIME = (1 + Enter.__struct_fields__.index(each) for each in ("arguments", "time"))
_DURATION, _OUTPUTS = (1 + Exit.__struct_fields__.index(each) for each in ("duration", "outputs"))
_HANDLE_SIZE = 8


class IrregularError(Exception):
    """These passes cannot be skipped: they differ, or do something such as allocate USM."""


class Holes:
    """They are found in the second of three passes that have been interpreted.

    An object's slot is its place among those that the first two passes have made.
    """

    def __init__(
        self, checker: Checker, passes: WatchedPasses, second: Batch, calls: range
    ) -> None:
        """`calls` goes from the count of calls before that pass to the count after it."""
        self.ignored: list[RawField] = []
        self.made: list[RawField] = []  # in the order of their slots
        self.used: list[tuple[RawField, int]] = []  # each with its object's slot
        self.constants: set[int] = set()  # the values of the other fields, as numbers
        self._passes, self._data = passes, second.data
        earlier, self._own, _ = passes.made
        self._objects = [*earlier, *self._own]
        self._slots = {each.handle[1]: slot for slot, each in enumerate(earlier)}
        # For each object that the pass makes: its first call and its last, where the pass's own
        # calls count from 1.
        self.lifetimes = [
            (e.created.number - calls.start, _end_of(e) - calls.start) for e in self._own
        ]
        self.calls, self._call = len(calls), calls.start
        records = second.decode()
        plans = _plans_of(records, checker)
        for record, plan, fields in zip(records, plans, fields_by_record(second.data), strict=True):
            self._call += type(record) is Enter
            self._sort(fields, record, plan)
        if len(self.made) != len(self._own):
            raise IrregularError

    def _sort(self, fields: Sequence[RawField], record: Record, plan: Plan | None) -> None:
        for field in fields:
            if not plan:
                self.constants.add(field.number_in(self._data))
            elif _is_ignored(field, record, plan):
                self.ignored.append(field)
            elif not self._sort_handle(field, type(record) is Exit):
                self.ignored += self._unneeded_parts(field)
                self.constants.add(field.number_in(self._data))

    def _sort_handle(self, field: RawField, is_output: bool) -> bool:
        """False unless the field holds the handle of a live object that the passes have made."""
        if field.order == "little" and field.end - field.start != _HANDLE_SIZE:
            return False
        value, count = field.number_in(self._data), len(self.made)
        new = self._own[count] if is_output and count < len(self._own) else None
        if new and (new.created.number, new.handle[1], field.order) == (self._call, value, "big"):
            self._slots[value] = len(self._own) + count
            self.made.append(field)
            return True
        if (slot := self._slots.get(value)) is None or _end_of(self._objects[slot]) < self._call:
            return False
        self.used.append((field, slot))
        return True

    def _unneeded_parts(self, field: RawField) -> Iterator[RawField]:
        """The runs of bytes of a kernel's argument that no check depends on."""
        value = self._data[field.start : field.end]
        needed = self._passes.needed_bytes.get((self._call, value))
        if needed is not None and field.order == "little":
            for is_needed, run in groupby(range(len(value)), needed.__contains__):
                if not is_needed:
                    first, *others = run
                    start = field.start + first
                    yield field._replace(start=start, end=start + 1 + len(others))


def _plans_of(records: Sequence[Record], checker: Checker) -> list[Plan | None]:
    """The plan of each ENTER and EXIT. The calls must be of one thread, and not be nested."""
    plans: list[Plan | None] = []
    current, threads = None, set()
    for record in records:
        if type(record) is Enter and not current:
            plans.append(current := checker.plan_of(record))
            threads.add(record.thread)
        elif type(record) is Exit and current and record.thread in threads:
            plans.append(current)
            current = None
        elif type(record) in REPEATABLE:
            plans.append(None)
        else:
            raise IrregularError
    kinds = (kind for plan in set(plans) if plan for kind in plan.kinds)
    if current or len(threads) != 1 or not REPEATABLE.issuperset(kinds):
        raise IrregularError
    return plans


def _is_ignored(field: RawField, record: Record, plan: Plan) -> bool:
    """A time, the address at which an output is to be put, or an output that no check reads."""
    place = field.path[0]
    if type(record) is Exit:
        is_unread = record.result == 0 and not plan.reads_outputs
        return place == _DURATION or (place == _OUTPUTS and is_unread)
    return place == _TIME or (place == _ARGUMENTS and plan.function.params[field.path[1]].output)


def _end_of(obj: Object) -> int:
    assert obj.released
    return obj.released.number
