"""Handles: which objects are alive, and who holds them."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from urtrace.api.model import Api
from urtrace.api.overlay import HandleType, handle_type
from urtrace.effects.handles import CONTEXTLESS
from urtrace.effects.kinds import Create, Handle, HandleUse, Release, Retain
from urtrace.state.facts import Action, Announce, Cause, Dangling, ManyContexts, Orphaned
from urtrace.state.model import CountChanges, Object, are_different
from urtrace.trace.call import Call

MAX_DEAD = 1 << 12  # of each type, so that events do not crowd out the rest
_MAX_HISTORY = 32


class Objects:
    def __init__(
        self, api: Api, announce: Announce, could_be_unseen: Callable[[Handle, bool], bool]
    ) -> None:
        self._announce = announce
        self.types_of = cache(partial(_types_of, api))  # an API's handle types, by noun
        self._could_be_unseen = could_be_unseen
        self.on_last_release: dict[str, Callable[[Object], None]] = {}  # by noun
        self.live: dict[Handle | None, Object] = {}
        self._dead: defaultdict[str, OrderedDict[int, Object]] = defaultdict(OrderedDict)
        self._torn_down: dict[Handle, tuple[Object, Call]] = {}
        self._stranded: list[Object] = []  # still referenced when their adapter went
        self._failures: dict[tuple[int, str], tuple[int, Call]] = {}  # by thread and type
        self._numbers: defaultdict[HandleType, int] = defaultdict(int)
        self._runtime_starts = 0
        self.made: list[Object] | None = None  # by the passes of a loop, while they are watched
        self.misuses: dict[str, Call] = {}  # by type, the latest call that was given a released one
        self._callbacks: Counter[int] = Counter()  # those yet to run, by their event's address
        self._kept_events = defaultdict[int, set[Object]](set)  # the events that those keep

    # ---- Queries ----

    def find(self, handle: Handle | None) -> Object | None:
        """The object that a handle names, or named last."""
        if (found := self.live.get(handle)) or handle is None:
            return found
        if handle in self._torn_down:
            return self._torn_down[handle][0]
        return self._dead[handle[0]].get(handle[1])

    def apis_used(self) -> set[str]:
        """The APIs of all the objects so far."""
        return {type.api for type in self._numbers}

    def named(self, api: str, noun: str, value: int) -> Object | None:
        return self.live.get((self.types_of(api)[noun], value))

    def context_of(self, handle: Handle | None) -> Object | None:
        found = self.live.get(handle)
        return found.context if found else None

    def is_live(self, obj: Object) -> bool:
        return self.live.get(obj.handle) is obj

    def failure_behind(self, handle: Handle, thread: int) -> Call | None:
        """The thread's latest failed call, if that left this value in an output."""
        value, call = self._failures.get((thread, handle[0]), (None, None))
        return call if value == handle[1] else None

    def still_referenced(self) -> Iterator[Object]:
        every = *self._stranded, *self.live.values()
        return (obj for obj in every if obj.is_counted and obj.references)

    # ---- Changes ----

    def examine(self, uses: Iterable[HandleUse], any_context: bool, call: Call) -> None:
        """Announce what is wrong with the handles that a call is given."""
        each = [(use, self.live.get(use.handle)) for use in uses]
        if not any_context:
            self._announce(ManyContexts([(use, obj) for use, obj in each if obj and obj.context]))
        for use, obj in each:
            if not obj:
                self._dangle(use, Action.USE, call)
            elif obj.native_owner and not obj.native_owner.references:
                self._announce(Orphaned(obj, obj.native_owner))

    def retain(self, retain: Retain, call: Call) -> Object | None:
        if obj := self.live.get(retain.handle):
            self._count(obj, call, +1)
        else:
            self._dangle(retain, Action.RETAIN, call)
        return obj

    def abort_retain(self, retain: Retain, obj: Object | None, call: Call) -> None:
        if obj and obj.references:
            self._count(obj, call, +1, times=-1)

    def release(self, release: Release, call: Call) -> Object | None:
        obj = self.live.get(release.handle)
        if not obj:
            self._dangle(release, Action.RELEASE, call)
        elif not obj.is_counted:
            pass
        elif obj.references == 1:
            if obj.noun in self.on_last_release:
                self.on_last_release[obj.noun](obj)
            obj.references, obj.released = 0, call
            self._end_if_unused(obj, call)
        elif obj.references:
            obj.flushed = obj.flushed and call
            self._count(obj, call, -1)
        elif not obj.is_borrowed:  # the API does not say whether a query adds a reference
            self._announce(Dangling(release, Action.RELEASE, Cause.RELEASED, obj, obj.released))
        return obj

    def abort_release(self, release: Release, obj: Object | None, call: Call) -> None:
        if obj and obj.released is call:
            obj.references, obj.released = 1, None
            self._revive(obj)
            self._abort_teardown(call)
        elif obj and obj.references:
            self._count(obj, call, -1, times=-1)

    def create(self, create: Create, call: Call) -> None:
        handle, ownership, live = create.handle, create.ownership, self.live
        owner, obj = live.get(create.owner) or self.find(create.owner), live.get(handle)
        if self._failures and not call.result:
            self.forget_failure(handle[0], call.thread)
        if ownership == "borrowed":
            self._lend(handle, owner, call)
        elif ownership == "uncounted":
            (obj or self._new(handle, owner, call)).is_counted = False
        elif obj and ownership == "reused" and obj.is_reusable:
            return
        elif obj and obj.references and (call.result or _may_return(obj, create, owner)):
            if not call.result:
                self._count(obj, call, +1)
        else:
            obj = self._new(handle, owner, call, 1)
            if ownership == "reusable":
                obj.is_reusable = True
            if call.result:  # the value may be garbage, so a release is allowed but not required
                obj.is_counted = False

    def disown(self, call: Call) -> None:
        """The call has failed after all, so what it made may be released but need not be."""
        for obj in self.live.values():
            obj.is_counted &= obj.created is not call

    def counterpart(self, obj: Object, handle: Handle, call: Call) -> Object:
        """The object for its native handle. Both APIs retain it, so references are not counted."""
        other = self.live.get(handle)
        if not other or (other.created.number < obj.created.number and not obj.is_imported):
            other = self._new(handle, None, call)
            other.context = obj.context
        other.is_counted = False
        return other

    def note_failure(self, leftover: Handle, call: Call) -> None:
        self._failures[call.thread, leftover[0]] = leftover[1], call

    def forget_failure(self, type: str, thread: int) -> None:
        self._failures.pop((thread, type), None)

    def keep_for_callback(self, event: Handle) -> None:
        """A callback may use its event even after the program's last release."""
        self._callbacks[event[1]] += 1
        if (obj := self.live.get(event)) and obj not in self._kept_events[event[1]]:
            self._kept_events[event[1]].add(obj)
            obj.keepers += 1

    def end_callback(self, address: int, call: Call) -> None:
        """A record gives only an address, so events are kept until all callbacks there have run."""
        self._callbacks[address] -= 1
        if self._callbacks[address] <= 0:
            del self._callbacks[address]
            for obj in self._kept_events.pop(address, ()):
                obj.keepers -= 1
                self._end_if_unused(obj, call)

    def start_runtime(self, effect: object, call: Call) -> None:
        self._runtime_starts += 1

    def stop_runtime(self, effect: object, call: Call) -> None:
        self._runtime_starts -= 1
        if self._runtime_starts == 0:
            self._tear_down(None, call)

    def abort_stop(self, effect: object, begun: None, call: Call) -> None:
        self._runtime_starts += 1
        self._abort_teardown(call)

    # ---- Passes of a loop, as state/passes.py describes ----

    def steady(self) -> object:
        return {each: (each.references, each.keepers) for each in self.lasting()}

    def counts(self) -> Counter[Any]:
        changes = (each for obj in self.lasting() if obj.history for each in obj.history.values())
        return Counter[Any](self._numbers) + Counter({each: each.times for each in changes})

    def advance(self, counts: Counter[Any]) -> None:
        for key, count in counts.items():
            if isinstance(key, CountChanges):
                key.times += count
            else:
                self._numbers[key] += count

    def lasting(self) -> Iterator[Object]:
        """The live objects that the watched passes have not made."""
        made = set(self.made or ())
        return (each for each in self.live.values() if each not in made)

    def rename(self, renamed: Mapping[Object, Handle]) -> None:
        """Give other handles to these live objects."""
        for obj in renamed:
            del self.live[obj.handle]
        for obj, handle in renamed.items():
            obj.handle = handle
            self._revive(obj)

    def bury(self, obj: Object) -> None:
        """Remember an object that has ended, in place of any earlier one with its handle."""
        type, value = obj.handle
        dead = self._dead[type]
        dead.pop(value, None)
        dead[value] = obj
        if len(dead) > MAX_DEAD:
            dead.popitem(last=False)
        if self._torn_down:
            self._torn_down.pop(obj.handle, None)

    # ---- Details ----

    def _dangle(self, use: HandleUse, action: Action, call: Call) -> None:
        handle = use.handle
        former = self.find(handle)
        _, origin = self._torn_down.get(handle, (None, None))
        ending = origin or (former.released if former else None)
        if ending and ending.is_open and ending.thread == call.thread:
            return  # a deleter callback, called inside the last release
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
            others = (self.live.get((type, handle[1])) for type in self._numbers)
            other = next(filter(None, others), None)
            cause = Cause.WRONG_TYPE if other else Cause.UNKNOWN
            self._announce(Dangling(use, action, cause, other))

    def _new(self, handle: Handle, owner: Object | None, call: Call, references: int = 0) -> Object:
        type = handle[0]
        self._numbers[type] = number = self._numbers[type] + 1
        noun, context, adapter = type.noun, None, None
        if owner:
            context = None if noun in CONTEXTLESS else owner.context
            adapter = owner if owner.noun == "adapter" else owner.adapter
        obj = Object(handle, number, call, noun, references, context, adapter)
        if noun == "context":
            obj.context = obj
        if self.made is not None:
            self.made.append(obj)
        self.live[handle] = obj
        self._dead[type].pop(handle[1], None)
        if self._torn_down:
            self._torn_down.pop(handle, None)
        return obj

    def _revive(self, obj: Object) -> None:
        self.live[obj.handle] = obj
        self._dead[obj.handle[0]].pop(obj.handle[1], None)
        self._torn_down.pop(obj.handle, None)

    def _lend(self, handle: Handle, lender: Object | None, call: Call) -> None:
        obj = self.live.get(handle)
        if not obj:
            former = self._dead[handle[0]].get(handle[1])
            # A child may keep its parent alive after the program has let go of it.
            is_same = former and lender and former.created.number < lender.created.number
            obj = former if former and is_same else self._new(handle, lender, call)
            obj.is_counted &= bool(is_same) or obj.noun not in CONTEXTLESS
            self._revive(obj)
        obj.is_borrowed = True
        if not lender:
            obj.keepers += 1
        elif obj is not lender and obj.noun != "adapter" and obj not in (lender.keeps or ()):
            lender.keeps = lender.keeps or set()
            lender.keeps.add(obj)
            obj.keepers += 1

    def _count(self, obj: Object, call: Call, change: int, times: int = 1) -> None:
        if not obj.is_counted:
            return
        obj.references += change * times
        history = obj.history = obj.history or {}
        key = call.stack * 2 + (change > 0)
        if key not in history and len(history) < _MAX_HISTORY:
            history[key] = CountChanges(call, change)
        if key in history:
            history[key].times += times

    def _end_if_unused(self, obj: Object, call: Call) -> None:
        if obj.references or obj.keepers or not obj.is_counted:
            return
        if self.live.get(obj.handle) is obj:
            del self.live[obj.handle]
            self.bury(obj)
        obj.released = obj.released or call
        if obj.noun == "event" and not obj.keeps:  # the common case, with nothing more to clear
            return
        obj.program = obj.arguments = obj.accepted_launch = obj.graph = obj.flushed = None
        obj.launches = obj.displaced = None
        if kept := obj.keeps:
            obj.keeps = None
            for lent in kept:
                lent.keepers -= 1
                self._end_if_unused(lent, call)
        if obj.noun == "adapter":
            is_last = not any(each.handle[0] == obj.handle[0] for each in self.live.values())
            self._tear_down(None if is_last else obj, call)

    def _tear_down(self, adapter: Object | None, call: Call) -> None:
        """End the objects of one adapter, or all those of the call's API."""
        for obj in list(self.live.values()):
            if obj.adapter is adapter if adapter else obj.handle[0].api == call.api:
                del self.live[obj.handle]
                self._torn_down[obj.handle] = obj, call
                if obj.references:
                    self._stranded.append(obj)

    def _abort_teardown(self, call: Call) -> None:
        for obj, teardown in list(self._torn_down.values()):
            if teardown is call:
                self._revive(obj)
        self._stranded = [obj for obj in self._stranded if not self.is_live(obj)]


def _may_return(obj: Object, create: Create, owner: Object | None) -> bool:
    """Whether a call may return this live object again, retained, as some adapters do. An uncounted
    object may have been destroyed unseen, so only an import can return it again."""
    if obj.is_counted:
        return True
    context = owner.context if owner else None
    return create.ownership == "wrapped" and not are_different(context, obj.context)


def _types_of(model: Api, api: str) -> dict[str, HandleType]:
    own = (handle_type(n, t) for n, t in model.types.items() if t.api == api and t.is_handle)
    return {type.noun: type for type in own}
