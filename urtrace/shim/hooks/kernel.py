"""The hooks of native/kernel: the deep profile's checks inside kernels."""

from urtrace.api.overlay import Description
from urtrace.shim.hooks.wrapper import Wrapper


def add_hooks(w: Wrapper) -> None:
    if w.table:
        for part in w.parts:
            _add_part(w, w.table, part)


def _add_part(w: Wrapper, table: str, part: Description) -> None:
    handle, operands = w.value(part, "handle"), part.operands
    match part.kind, w.noun(part):
        case "NewKernel", _:
            made = w.value(part, "kernel")
            w.succeeded("kernels_add", table, made, w.name(part, "name"))
        case "Retain", "kernel":
            w.succeeded("kernels_count", handle, "+1")
        case "Release", "kernel":
            w.before("kernels_count", handle, "-1")
        case "Export", "kernel":
            w.succeeded("kernels_share", handle)
        case "SetArgument", _:
            kind = f"{str(operands['kind'])[1:].upper()}_ARGUMENT"
            value = w.name(part, next((n for n in ("pointer", "handle") if n in operands), "value"))
            fields = f"{kind}, {w.value(part, 'size')}, (void *){value}, {w.real}"
            slot = w.name(part, "kernel"), w.name(part, "index")
            w.succeeded("kernels_set_argument", *slot, f"(struct argument){{{fields}}}")
        case "Launch", _ if w.is_enqueued:
            _launch(w, part)
        case "NewBuffer", _ if "host_pointer" in operands:
            w.declare("bool has_contents")
            w.before.assign("has_contents", w.value(part, "host_pointer"))
            given = w.given("context"), handle, w.name(part, "size")
            w.succeeded("poison_buffer", table, "has_contents", *given)
        case _ if w.is_enqueued and "other_side" in operands and operands.get("reads"):
            w.before("poison_check_source", w.value(part, "pointer"))


def _launch(w: Wrapper, launch: Description) -> None:
    kernel, (dimensions, sizes) = w.name(launch, "kernel"), w.array(launch, "sizes")
    w.declare(
        "__attribute__((cleanup(instrument_end))) struct launching launching",
        call="&call",
        queue=w.given("queue"),
        original=kernel,
        dimensions=dimensions,
        sizes=sizes,
        offsets=w.name(launch, "origin"),
        group=w.array(launch, "group")[1],
    )
    w.before("instrument_launch", "&launching")
    w.before_attempt.assign(kernel, "launching.handle")
    w.may_retry("instrument_retry", "&call", "&launching")
    w.returned("instrument_end", "&launching")
