"""The hooks of native/kernel: the checks inside kernels."""

from urtrace.shim.hooks.images import add_image_hooks
from urtrace.shim.hooks.part import EffectPart
from urtrace.shim.hooks.wrapper import Wrapper


def add_hooks(w: Wrapper) -> None:
    if w.table:
        for part in w.parts:
            _add_part(w, w.table, part)
            add_image_hooks(w, w.table, part)
        if w.handle("command_buffer") and w.handle("command_buffer", is_output=True):  # a copy
            w.succeeded("graphs_expect_runs", w.given("command_buffer"), "RUNS_UNSEEN")
        _collect_faults(w)


def _collect_faults(w: Wrapper) -> None:
    """Wherever the program may learn that a launch has ended. Any failure may be a kernel's."""
    if w.is_enqueued:
        w.returned("mailboxes_collect_if", "submission.is_blocking || call.result", first=True)
    elif w.meaning.part("Wait", "Poll", "Free") or any(map(_may_wait, w.parts)):
        w.returned("mailboxes_collect_if", "true", first=True)


def _may_wait(part: EffectPart) -> bool:
    return part.kind == "Release" and part.noun in ("queue", "mem")


def _add_part(w: Wrapper, table: str, part: EffectPart) -> None:
    handle, operands = part.value("handle"), part.operands
    match part.kind, part.noun:
        case "NewKernel", _:
            made = part.value("kernel")
            w.succeeded("kernels_add", table, made, part.name("name"))
        case "Retain", "kernel":
            w.succeeded("kernels_count", handle, "+1")
        case "Release", "kernel":
            w.before("kernels_count", handle, "-1")
            w.succeeded("programs_release_unused", "NULL")
        case "Release", "program":
            w.before("variants_forget", handle, "false")
            w.before("programs_releasing", table, handle)
            w.succeeded("programs_release_unused", "NULL")
        case "NewProgram" | "Link", _:
            w.succeeded("variants_forget", part.value("program"), "true")
        case "Import", "program":
            w.succeeded("variants_forget", handle, "true")
        case "Build", _:
            w.succeeded("variants_forget", part.value("program"), "false")
            w.succeeded("programs_release_unused", part.value("program"))
        case "NewGraph", _:
            place = part.value("queue", "NULL"), w.given("context"), w.given("device")
            w.succeeded("graphs_add", table, part.value("graph"), *place)
        case "Retain" | "Release", "command_buffer":
            w.before("graphs_count", handle, "+1" if part.kind == "Retain" else "-1")
        case "Replay", _:
            w.before("graphs_expect_runs", part.value("graph"), "+1")
            w.failed("graphs_expect_runs", part.value("graph"), "-1")
        case "Export", "command_buffer":
            w.succeeded("graphs_expect_runs", handle, "RUNS_UNSEEN")
        case "Export", "kernel":
            w.succeeded("kernels_share", handle)
        case "SetArgument", _:
            word = "pointer" if "pointer" in operands else str(operands["kind"])[1:]
            kind = f"{word.upper()}_ARGUMENT"
            value = part.name(next((n for n in ("pointer", "handle") if n in operands), "value"))
            fields = f"{kind}, {part.value('size')}, (void *){value}, {w.real}"
            slot = part.name("kernel"), part.name("index")
            w.succeeded("kernels_set_argument", *slot, f"(struct argument){{{fields}}}")
        case "Launch", _:
            _launch(w, part)
        case "NewBuffer", _ if "host_pointer" in operands:
            w.declare("bool has_contents")
            w.before.assign("has_contents", part.value("host_pointer"))
            given = w.given("context"), handle, part.name("size")
            w.succeeded("poison_buffer", "&call", table, "has_contents", *given)
        case _ if w.is_enqueued and "other_side" in operands and operands.get("reads"):
            w.before("poison_check_source", part.value("pointer"))


def _launch(w: Wrapper, launch: EffectPart) -> None:
    kernel, (dimensions, sizes) = launch.name("kernel"), launch.array("sizes")
    w.declare(
        "__attribute__((cleanup(instrument_end))) struct launching launching",
        call="&call",
        api=str(w.table),
        queue=w.given("queue"),
        graph=w.given("command_buffer"),
        original=kernel,
        dimensions=dimensions,
        sizes=sizes,
        offsets=launch.name("origin"),
        group=launch.array("group")[1],
    )
    w.before("instrument_launch", "&launching")
    if w.is_enqueued:
        submit = w.parts[0]
        count, events = submit.array("events")
        given = {
            kernel: "launching.run.kernel",
            submit.name("event"): "(void *)&launching.next_event",
        }
        w.dry_run("instrument_ran_dry", "&launching", f"(int){w.forwarded(given)}")
        w.dry_run("instrument_wait_count", "&launching", count, to=count)
        w.dry_run("instrument_wait_list", "&launching", events, to=events)
    else:
        w.before("instrument_next_run", "&launching")
    w.before_attempt.assign(kernel, "launching.run.kernel")
    w.may_retry("instrument_retry", "&call", "&launching")
    w.returned("instrument_end", "&launching")
    w.succeeded("images_launched", "&launching", "false" if w.is_enqueued else "true")
    if not w.is_enqueued:
        w.succeeded("graphs_record", "&launching", w.parts[0].value("handle", "NULL"))
