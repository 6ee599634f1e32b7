"""Handles: which objects are alive, and who holds them."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator

from urtrace.effects.handles import CONTEXTLESS
from urtrace.effects.kinds import (
    Create,
    Effect,
    Export,
    FailedOutput,
    Handle,
    Import,
    Ownership,
    Pin,
    Release,
    Retain,
    StartRuntime,
    StopRuntime,
    Use,
)
from urtrace.effects.uses import Uses
from urtrace.state.facts import Action, Cause, Dangling, ManyContexts, Orphaned
from urtrace.state.things import Object, Tally, are_different
from urtrace.trace.call import Call
from urtrace.trace.records import CalledBack

_MAX_DEAD = 1 << 12  # of each type, so that events do not crowd out the rest
_MAX_HISTORY = 32
# Python 3.11 is slow to look up an enum's member.
_BORROWED, _UNCOUNTED, _REUSABLE = Ownership.BORROWED, Ownership.UNCOUNTED, Ownership.REUSABLE


class Objects:
    def __init__(
        self, announce: Callable[[Effect], None], could_be_unseen: Callable[[Handle, bool], bool]
    ) -> None:
        self._announce = announce
        self._could_be_unseen = could_be_unseen
        self.live: dict[Handle, Object] = {}
        self._dead: defaultdict[str, OrderedDict[int, Object]] = defaultdict(OrderedDict)
        self._torn_down: dict[Handle, tuple[Object, Call]] = {}
        self._stranded: list[Object] = []  # still referenced when their adapter went
        self._failures: dict[tuple[int, str], tuple[int, Call]] = {}  # by thread and noun
        self._numbers: dict[str, int] = {}
        self._runtime_starts = 0
        self.misuses: dict[str, Call] = {}  # by noun, the latest call that was given a released one
        self._callbacks: Counter[int] = Counter()  # that are yet to run, by their event's address

    # ---- Questions ----

    def find(self, handle: Handle | None) -> Object | None:
        """The object that a handle names, or named last."""
        if handle is None:
            return None
        if found := self.live.get(handle):
            return found
        if handle in self._torn_down:
            return self._torn_down[handle][0]
        return self._dead[handle[0]].get(handle[1])

    def context_of(self, handle: Handle | None) -> Object | None:
        found = self.live.get(handle) if handle else None
        return found.context if found else None

    def is_live(self, thing: Object) -> bool:
        return self.live.get(thing.handle) is thing

    def failure_behind(self, handle: Handle, thread: int) -> Call | None:
        """The failed call that left this value, if it is the thread's latest of that type."""
        value, call = self._failures.get((thread, handle[0]), (None, None))
        return call if value == handle[1] else None

    def still_referenced(self) -> Iterator[Object]:
        for thing in (*self._stranded, *self.live.values()):
            if thing.is_counted and thing.references:
                yield thing

    # ---- Changes ----

    def use(self, uses: Uses, call: Call) -> None:
        live, values, context = self.live, call.values, None
        if uses.only:
            index, name = uses.only
            if (thing := live.get((name, values[index]))) and not thing.native_owner:
                return None
        things = []
        for index, name in uses.plain:
            things.append(live.get((name, values[index])))
        for index, handles_in in uses.others:
            if values[index]:
                things += map(live.get, handles_in(values[index]))
        for thing in things:
            if thing is None or thing.native_owner:
                return self._use_doubtful(uses, call)
            if thing.context is not context and thing.context:
                if context and not uses.any_context:
                    return self._use_doubtful(uses, call)
                context = thing.context
        return None

    def retain(self, retain: Retain, call: Call) -> None:
        if thing := self.live.get(retain.use.handle):
            self._count(thing, call, +1)
        else:
            self.dangle(retain.use, Action.RETAIN, call)

    def release(self, release: Release, call: Call) -> None:
        thing = self.live.get(release.use.handle)
        if not thing:
            self.dangle(release.use, Action.RELEASE, call)
        elif not thing.is_counted:
            return
        elif thing.references > 1:
            self._count(thing, call, -1)
        elif thing.references:
            thing.references, thing.released = 0, call
            self._bury_if_unheld(thing, call)
        elif not thing.is_borrowed:  # the API does not say whether a query adds a reference
            fact = Dangling(release.use, Action.RELEASE, Cause.RELEASED, thing, thing.released)
            self._announce(fact)

    def undo_retain(self, retain: Retain, call: Call) -> None:
        if (thing := self.live.get(retain.use.handle)) and thing.references:
            self._count(thing, call, +1, times=-1)

    def undo_release(self, release: Release, call: Call) -> None:
        thing = self.find(release.use.handle)
        if thing and thing.released is call:
            thing.references, thing.released = 1, None
            self._revive(thing)
            self.undo_teardown(release, call)
        elif thing and thing.references:
            self._count(thing, call, -1, times=-1)

    def create(self, create: Create, call: Call) -> None:
        handle, ownership = create.handle, create.ownership
        owner, thing = self.find(create.owner), self.live.get(handle)
        if self._failures and not call.result:
            self.forget_failure(handle[0], call.thread)
        if ownership is _BORROWED:
            self._lend(handle, owner, call)
        elif ownership is _UNCOUNTED:
            (thing or self._new(handle, owner, call)).is_counted = False
        elif thing and ownership is Ownership.REUSED and thing.is_reusable:
            return
        elif thing and thing.references and (call.result or _may_return(thing, ownership, owner)):
            if not call.result:
                self._count(thing, call, +1)
        else:
            thing = self._new(handle, owner, call)
            thing.references, thing.is_reusable = 1, ownership is _REUSABLE
            # After a failure the value may be a leftover, so it may be released and need not be.
            thing.is_counted = not call.result

    def fail(self, output: FailedOutput, call: Call) -> None:
        name, value = output.handle
        self._failures[call.thread, name] = value, call

    def forget_failure(self, noun: str, thread: int) -> None:
        self._failures.pop((thread, noun), None)

    def pin(self, pin: Pin, call: Call) -> None:
        self._callbacks[pin.handle[1]] += 1
        if (thing := self.live.get(pin.handle)) and not thing.is_pinned:
            thing.is_pinned = True
            thing.keepers += 1

    def unpin(self, done: CalledBack | Pin, call: Call) -> None:
        """A callback may outlive its event, so every one at an address must have run."""
        address = done.handle[1] if isinstance(done, Pin) else done.event
        self._callbacks[address] -= 1
        if self._callbacks[address] > 0:
            return
        del self._callbacks[address]
        if (thing := self.live.get(("event", address))) and thing.is_pinned:
            thing.is_pinned = False
            thing.keepers -= 1
            self._bury_if_unheld(thing, call)

    def share(self, effect: Import | Export, call: Call) -> None:
        if thing := self.live.get(effect.handle):
            thing.is_native = True
            thing.is_imported |= isinstance(effect, Import)
            # Where the handle is the native object itself, native code shares its count.
            thing.is_counted &= effect.native != effect.handle[1]

    def start_runtime(self, start: StartRuntime, call: Call) -> None:
        self._runtime_starts += 1

    def stop_runtime(self, stop: StopRuntime, call: Call) -> None:
        self._runtime_starts -= 1
        if self._runtime_starts == 0:
            self._tear_down(None, call)

    def undo_stop_runtime(self, stop: StopRuntime, call: Call) -> None:
        self._runtime_starts += 1
        self.undo_teardown(stop, call)

    def undo_teardown(self, effect: Effect, call: Call) -> None:
        for thing, teardown in list(self._torn_down.values()):
            if teardown is call:
                self._revive(thing)
        self._stranded = [thing for thing in self._stranded if not self.is_live(thing)]

    def dangle(self, use: Use, action: Action, call: Call) -> None:
        handle = use.handle
        former = self.find(handle)
        origin = self._torn_down[handle][1] if handle in self._torn_down else None
        ending = origin or (former.released if former else None)
        if ending and ending.is_open and ending.thread == call.thread:
            return  # a deleter, which the last release runs
        if failure := self.failure_behind(handle, call.thread):
            self._announce(Dangling(use, action, Cause.FAILED_OUTPUT, origin=failure))
        elif not handle[1] or self._could_be_unseen(handle, former is not None):
            return
        elif former:
            cause = Cause.TORN_DOWN if origin else Cause.RELEASED
            if not origin:
                self.misuses[handle[0]] = call
            self._announce(Dangling(use, action, cause, former, ending))
        else:
            others = (self.live.get((name, handle[1])) for name in self._numbers)
            other = next(filter(None, others), None)
            self._announce(
                Dangling(use, action, Cause.WRONG_TYPE if other else Cause.UNKNOWN, other)
            )

    def _use_doubtful(self, uses: Uses, call: Call) -> None:
        each = list(uses.named(call.values))
        known = [(use, self.live[use.handle]) for use in each if use.handle in self.live]
        if not uses.any_context:
            self._announce(ManyContexts([(use, thing) for use, thing in known if thing.context]))
        for use in each:
            if not (thing := self.live.get(use.handle)):
                self.dangle(use, Action.USE, call)
            elif thing.native_owner and not thing.native_owner.references:
                self._announce(Orphaned(thing, thing.native_owner))

    def _new(self, handle: Handle, owner: Object | None, call: Call) -> Object:
        name = handle[0]
        number = self._numbers[name] = self._numbers.get(name, 0) + 1
        thing = Object(handle, number, call, name)
        if owner:
            thing.adapter = owner if owner.noun == "adapter" else owner.adapter
            thing.context = None if name in CONTEXTLESS else owner.context
        if name == "context":
            thing.context = thing
        self._revive(thing)
        return thing

    def _revive(self, thing: Object) -> None:
        self.live[thing.handle] = thing
        self._dead[thing.noun].pop(thing.handle[1], None)
        if self._torn_down:
            self._torn_down.pop(thing.handle, None)

    def _lend(self, handle: Handle, lender: Object | None, call: Call) -> None:
        thing = self.live.get(handle)
        if not thing:
            former = self._dead[handle[0]].get(handle[1])
            # A child may keep its parent alive after the program has let go of it.
            is_same = former and lender and former.created.number < lender.created.number
            thing = former if former and is_same else self._new(handle, lender, call)
            thing.is_counted &= bool(is_same) or handle[0] not in CONTEXTLESS
            self._revive(thing)
        thing.is_borrowed = True
        if not lender:
            thing.keepers += 1
        elif thing is not lender and thing.noun != "adapter" and thing not in (lender.keeps or ()):
            lender.keeps = lender.keeps or set()
            lender.keeps.add(thing)
            thing.keepers += 1

    def _count(self, thing: Object, call: Call, change: int, times: int = 1) -> None:
        if not thing.is_counted:
            return
        thing.references += change * times
        history = thing.history = thing.history or {}
        key = call.stack * 2 + (change > 0)
        if key not in history and len(history) < _MAX_HISTORY:
            history[key] = Tally(call, change)
        if key in history:
            history[key].times += times

    def _bury_if_unheld(self, thing: Object, call: Call) -> None:
        if thing.references or thing.keepers or not thing.is_counted:
            return
        if self.is_live(thing):
            del self.live[thing.handle]
            dead = self._dead[thing.noun]
            dead[thing.handle[1]] = thing
            if len(dead) > _MAX_DEAD:
                dead.popitem(last=False)
        thing.released = thing.released or call
        thing.program = thing.arguments = thing.recording = None
        kept, thing.keeps = thing.keeps, None
        for lent in kept or ():
            lent.keepers -= 1
            self._bury_if_unheld(lent, call)
        if thing.noun == "adapter":
            is_last = not any(name == "adapter" for name, _ in self.live)
            self._tear_down(None if is_last else thing, call)

    def _tear_down(self, adapter: Object | None, call: Call) -> None:
        """End the objects of one adapter, or of all."""
        for thing in list(self.live.values()):
            if adapter is None or thing.adapter is adapter:
                del self.live[thing.handle]
                self._torn_down[thing.handle] = thing, call
                if thing.references:
                    self._stranded.append(thing)


def _may_return(thing: Object, ownership: Ownership, owner: Object | None) -> bool:
    """Some adapters hand out one object again, retained. One whose count native code shares may
    have gone unseen, and only an import can mean it again."""
    if thing.is_counted:
        return True
    context = owner.context if owner else None
    return ownership is Ownership.WRAPPED and not are_different(context, thing.context)
