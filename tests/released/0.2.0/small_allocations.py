"""An allocation of less than a page wastes the rest of it.

Bad:

    sycl::malloc_host(100, queue);

Good:

    sycl::malloc_host(4096, queue);
"""

from urtrace.effects.kinds import Allocate, Free, Launch, Release, Submit
from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Called, Exited, Failed

rule = Rule("small-allocation", Severity.WARNING, __doc__)
tour = Rule("tour", "note", "Says what the interface for rules shows.", refusal=None)


@rule.on(Allocate)
def check(allocate, state, call):
    if allocate.size < 4096:
        yield Problem(f"{allocate.size} bytes of {allocate.kind} memory", "Use a pool.")


@tour.on(Called)
def called(fact, state, call):
    if call.function.name == "urContextCreate":
        devices = call.argument("DeviceCount")
        yield Problem(f"call {call.number} on thread {call.thread} names {devices} device", "None.")


@tour.on(Free)
def freed(free, state, call):
    block = state.allocations.live_at(free.pointer)
    message = f"a free of {block.size} bytes, at offset {free.pointer - block.start}"
    yield Problem(message, "None.", related=[Related("allocated", block.created)])


@tour.on(Release)
def released(release, state, call):
    thing = state.objects.find(release.use.handle)
    if thing.noun == "queue":
        made = thing.created.function.name
        yield Problem(f"{thing}, from {made}, has {thing.references} reference", "None.")


@tour.on(Launch)
def launched(launch, state, call):
    yield Problem("a launch", "None.", severity=Severity.NOTE)


@tour.on(Submit)
def submitted(submit, state, call):
    yield Problem(f"a command, blocking: {submit.is_blocking}", "None.", severity=Severity.WARNING)


@tour.on(Failed)
def failed(fact, state, call):
    yield Problem(f"{call.function.name} gave {fact.result}", "None.")


@tour.on(Exited)
def exited(fact, state, call):
    yield Problem("the process has exited", "None.")
