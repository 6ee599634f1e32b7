"""The hooks of native/kernel: the deep profile's checks inside kernels."""

from urtrace.api.overlay import Description
from urtrace.shim.hooks.wrapper import When, Wrapper


def add_hooks(w: Wrapper) -> None:
    for part in w.parts if w.table else ():
        _add_part(w, str(w.table), part)


def _add_part(w: Wrapper, table: str, part: Description) -> None:
    handle, operands = w.value(part, "handle"), part.operands
    match part.kind, w.noun(part):
        case "NewKernel", _:
            made = w.value(part, "kernel")
            w.call(When.SUCCEEDED, "kernels_add", table, made, w.name(part, "name"))
        case "Retain", "kernel":
            w.call(When.SUCCEEDED, "kernels_count", handle, "+1")
        case "Release", "kernel":
            w.call(When.BEFORE, "kernels_count", handle, "-1")
        case "Export", "kernel":
            w.call(When.SUCCEEDED, "kernels_share", handle)
        case "SetArgument", _:
            kind = f"{str(operands['kind'])[1:].upper()}_ARGUMENT"
            value = w.name(part, next((n for n in ("pointer", "handle") if n in operands), "value"))
            argument = (
                f"(struct argument){{{kind}, {w.value(part, 'size')}, (void *){value}, {w.real}}}"
            )
            slot = w.name(part, "kernel"), w.name(part, "index")
            w.call(When.SUCCEEDED, "kernels_set_argument", *slot, argument)
        case "Launch", _ if w.is_enqueued:
            _launch(w, part)
        case "NewBuffer", _ if "host_pointer" in operands:
            w.declare("bool has_contents")
            w.assign(When.BEFORE, "has_contents", w.value(part, "host_pointer"))
            given = w.given("context"), handle, w.name(part, "size")
            w.call(When.SUCCEEDED, "poison_buffer", table, "has_contents", *given)
        case _ if w.is_enqueued and "other_side" in operands and operands.get("reads"):
            w.call(When.BEFORE, "poison_check_source", w.value(part, "pointer"))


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
    w.call(When.BEFORE, "instrument_launch", "&launching")
    w.assign(When.BEFORE_ATTEMPT, kernel, "launching.handle")
    w.call(When.MAY_RETRY, "instrument_retry", "&call", "&launching")
    w.call(When.RETURNED, "instrument_end", "&launching")
