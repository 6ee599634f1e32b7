"""The hooks of native/host: the checks of the host's own accesses."""

from urtrace.shim.hooks.part import EffectPart
from urtrace.shim.hooks.wrapper import Wrapper


def add_hooks(w: Wrapper) -> None:
    if not w.parts:
        return
    effect = w.parts[0]
    if w.is_enqueued and w.table:
        event, operands = effect.name("event"), ("&synchronization", "&submission")
        w.declare("struct synchronization synchronization")
        w.before("synchronize_begin", "&call", *operands, event, to=event, first=True)
        w.recorded("synchronize_end", "&call", *operands, event)
        if effect.operands.get("role") == "=marker":
            w.recorded("slow_device_add_marker", "&call", "&submission", f"arguments.{event}")
    elif effect.kind in ("Wait", "Poll"):
        _wait(w, effect)
    elif effect.kind in ("NewProgram", "Build", "Link", "NewKernel"):
        w.before("slow_device_pause", "+1")
        w.recorded("slow_device_pause", "-1")
    elif effect.kind in ("Import", "Export") or (effect.kind, effect.noun) == ("Release", "mem"):
        w.recorded("ranges_update")
        if (effect.kind, effect.noun) == ("Import", "event"):
            w.succeeded("slow_device_import", effect.value("handle"))
    for part in w.parts:
        if part.kind == "Free" and "waits" in part.operands:
            w.recorded("ranges_update")
        elif part.kind in ("Map", "Unmap") and "buffer" not in part.operands:
            change = "+1" if part.kind == "Map" else "-1"
            w.succeeded("usm_count_mapping", part.name("pointer"), change)


def _wait(w: Wrapper, effect: EffectPart) -> None:
    queue = effect.value("queue")
    if "when" not in effect.operands:
        awaited = ("1", f"&{queue}") if "queue" in effect.operands else effect.array("events")
        w.before("slow_device_before_wait", "&call", *awaited)
        w.recorded("ranges_update")
        return
    # This hook comes first, since it may change the poll's answer, which the others read.
    hook = "slow_device_poll_event" if effect.kind == "Poll" else "slow_device_poll_queue"
    operands = effect.poll_is_over, effect.value("event", queue), effect.name("is_over")
    w.declare("bool has_learnt")
    w.succeeded(hook, "&call", *operands, to="has_learnt", first=True)
    w.recorded("ranges_update_if", "has_learnt")
