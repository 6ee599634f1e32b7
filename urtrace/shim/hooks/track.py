"""The hooks of native/track, which run under every profile."""

from urtrace.api.model import Api, Function
from urtrace.api.overlay import WAITS, Description, handle_type, meaning_of, overlay, purpose_of
from urtrace.shim.hooks.part import EffectPart
from urtrace.shim.hooks.wrapper import Wrapper


def changes_program(api: Api, function: Function) -> bool:
    """Releases are left out, since SYCL may retain and release a program at each launch."""
    nouns = (handle_type(each.type, api.types[each.type]).noun for each in function.params)
    changes = meaning_of(function).part("NewProgram", "Specialize", "Build", "Link")
    return "program" in nouns and bool(changes)


def add_hooks(w: Wrapper) -> None:
    if w.meaning.part("Access", "Argument", "SetArgument", "Launch", "Free"):
        w.traits.append("NAMES_MEMORY")
    # A command's event does not count, since MAY_LEAK slows a call and commands are frequent.
    makes_handle = any(w.api.types[output.type].is_handle for output in w.function.outputs)
    if w.meaning.part("Allocate") or (makes_handle and not w.is_enqueued):
        w.traits.append("MAY_LEAK")
    if purpose_of(w.function) in WAITS:
        w.traits.append("WAITS")
    if changes_program(w.api, w.function):
        w.traits.append("CHANGES_PROGRAM")
    if w.table:  # the shim can make calls of its own in this API
        _quarantine(w)
        if context := w.handle("context", is_output=True):
            is_created = str(not w.meaning.part("Import")).lower()
            w.succeeded("contexts_add", f"HANDLE_AT({context})", is_created)
        for part in w.parts:
            _memory(w, w.table, part)
            _object(w, w.table, part)
    for effect in w.parts[:1]:
        _commands(w, effect)
        if effect.kind == "CutPiece":
            w.succeeded("pieces_add", f"(void *){effect.value('pointer')}", effect.value("size"))
        elif effect.kind == "FreePiece":
            w.succeeded("pieces_free", f"(void *){effect.value('pointer')}")
    if "Semaphore" in w.function.name or any(map(_may_block_commands, w.parts)):
        w.before("await_expect_blocked")


def _may_block_commands(part: EffectPart) -> bool:
    """Whether a command may wait for the program afterwards, for all that the shim can tell."""
    if part.kind in ("Import", "Export"):
        return part.noun in ("event", "queue")
    return part.kind in ("NewUserEvent", "Replay") or part.operands.get("role") == "=native command"


def _quarantine(w: Wrapper) -> None:
    # Drivers allocate lazily, so almost any call may be the one that needs a buffer's memory.
    lacks_memory = w.result_is(overlay(w.function.api).results.no_memory)
    if w.meaning.needs_memory:
        w.may_retry("quarantine_retry", "&call", "true")
    elif lacks_memory and not w.meaning.part("Release", "Free", "FreeEach", "Wait"):
        w.may_retry("quarantine_retry", "&call", lacks_memory)
    if w.meaning.counts_memory:
        counting = EffectPart(w.api, w.function, Description("", {"when": w.meaning.counts_memory}))
        w.before("quarantine_flush_if", counting.value("when"))


def _memory(w: Wrapper, table: str, part: EffectPart) -> None:
    pointer, is_plain = part.value("pointer"), part.operands.get("is_plain")
    if part.kind == "Allocate" and is_plain:
        size, kind = part.name("size"), part.operands["kind"]
        wanted = {"api": table, "context": w.given("context"), "device": w.given("device")}
        wanted |= {"size": size, "is_host": f"{kind == '=host':d}"}
        w.declare(
            "struct allocating allocating",
            **{f"wanted.{name}": value for name, value in wanted.items()},
            needs_map=part.value("needs_map", f"{kind == '=device':d}"),
        )
        w.before("memory_allocating", "&call", "&allocating")
        w.before_attempt.assign(size, "allocating.wanted.room")
        w.may_retry("memory_retry", "&call", "&allocating")
        w.succeeded("memory_allocated", "&allocating", part.name("pointer"))
    elif part.kind == "Allocate":
        _allocate_as_is(w, table, part)
    elif part.kind == "Free" and is_plain:
        w.is_free = True
        free = f"(struct free_function){{free_{w.function.symbol}, {w.real}}}"
        w.before("memory_freeing", "&call", free, w.given("context"), pointer, to=pointer)
    elif part.kind == "Free" and w.is_enqueued:
        w.before("memory_freeing_now", pointer)
    elif part.kind == "Free":
        w.before("memory_forget", f"(void *){pointer}", to=pointer)
    elif part.kind == "ChangeVirtual":
        _change_virtual(w, part)
    elif part.kind in ("NewBuffer", "Release") and part.noun == "physical_mem":
        is_new = f"!{part.value('is_shared')}" if part.kind == "NewBuffer" else "false"
        w.succeeded("virtual_note_physical", part.value("handle"), is_new)
    elif part.kind == "DescribeAllocation":
        w.before("memory_describing", pointer, part.value("asks_device"))
        asks_size, answer = part.value("asks_size"), part.name("answer")
        w.succeeded("memory_hide_padding", asks_size, pointer, answer)


def _allocate_as_is(w: Wrapper, table: str, part: EffectPart) -> None:
    kind = part.operands["kind"]
    made = {
        "api": table,
        "context": w.given("context"),
        "device": w.given("device"),
        "start": part.value("pointer"),
        "size": f"(size_t){part.value('size')} * {part.value('rows', '1')}",
        "is_host": f"{kind == '=host':d}",
        "is_virtual": f"{kind == '=virtual':d}",
        "is_pooled": f"{kind == '=device' and w.is_enqueued:d}",
    }
    fields = ", ".join(f".{name} = {value}" for name, value in made.items())
    allocation = f"(struct allocation){{{fields}}}"
    w.succeeded("memory_allocated_as_is", "&call", allocation, w.given("queue"))


def _change_virtual(w: Wrapper, part: EffectPart) -> None:
    place, access = (part.value("pointer"), part.value("size")), "VIRTUAL_NO_ACCESS"
    for word in ("read-only", "read-write") if part.path("flags") else ():
        level = f"VIRTUAL_{word.upper().replace('-', '_')}"
        access = f"{part.value('flags')} & {part.bits('flags', word)} ? {level} : {access}"
    if physical := next((each for each in w.parts if each.kind == "BufferAccess"), None):
        source = physical.value("buffer"), physical.value("offset")
        w.succeeded("virtual_map", *place, access, *source)
    else:
        w.succeeded("virtual_set_access", *place, access)


def _object(w: Wrapper, table: str, part: EffectPart) -> None:
    handle, noun, leftover = part.value("handle"), part.noun, "NULL"
    if (part.kind, noun) == ("Retain", "context"):
        w.succeeded("contexts_retain", handle)
    elif part.kind == "Release" and noun in ("context", "queue", "kernel", "adapter", "usm_pool"):
        w.before("await_join_waiters", "false" if noun == "kernel" else "true")
        if noun == "context":
            w.before("memory_release_context", table, handle)
    elif part.kind in ("Build", "Link") and "program" in part.operands:
        program = part.value("program")
        if part.kind == "Link":
            w.declare("void *leftover")
            w.before.assign(leftover := "leftover", program)
        if has_log := build_has_failed(w):
            w.failed("failure_log_build", table, has_log, program, leftover)


def build_has_failed(w: Wrapper) -> str | None:
    """Whether the result says that a compiler or a linker has refused the program."""
    return w.result_is(overlay(w.function.api).results.has_build_log)


def _commands(w: Wrapper, effect: EffectPart) -> None:
    value = effect.value
    match effect.kind:
        case "Submit" if w.is_enqueued:
            count, events = effect.array("events")
            w.declare(
                "struct submission submission",
                api=w.table or "NULL",
                queue=value("queue"),
                is_blocking=value("is_blocking"),
                wait_count=count,
                wait_list=events,
                commands_before="commands_so_far()",
            )
            for part in w.parts:
                _host_memory(w, part)
            is_marker = f"{effect.operands.get('role') in ('=marker', '=barrier'):d}"
            event = effect.name("event")
            w.succeeded("commands_submitted", "&submission", event, is_marker)
        case "Wait" | "Poll":
            _wait(w, effect)
        case "NewQueue":
            is_in_order = f"!{value('is_out_of_order')}"
            w.succeeded("commands_new_queue", value("queue"), is_in_order)
        case "SetCallback":
            operands = f"(void *){value('function')}", value("event"), value("status")
            w.before("callback_wrap", *operands, to=value("function"))
        case "NewProgram" if "code" in effect.operands:
            size = f"(size_t){value('size')}"
            w.succeeded("code_record", value("program"), value("code"), size)
        case "Import" if effect.noun == "event":
            w.succeeded("commands_add_unseen", "NULL", value("handle"))


def _wait(w: Wrapper, effect: EffectPart) -> None:
    event, queue, before = effect.value("event"), effect.value("queue"), "0"
    if "queue" in effect.operands:
        w.declare("uint64_t commands_before")
        w.before("commands_so_far", to=(before := "commands_before"))
    if "when" in effect.operands:
        w.succeeded("commands_polled", effect.poll_is_over, event, queue, before)
        return
    w.before("copies_check")
    if "queue" in effect.operands:
        w.succeeded("commands_finished", queue, before)
    elif effect.kind == "Poll":
        w.succeeded("commands_waited", "1", f"&{event}")
    elif "events" in effect.operands:
        w.succeeded("commands_waited", *effect.array("events"))


def _host_memory(w: Wrapper, part: EffectPart) -> None:
    value, operands, is_image = part.value, part.operands, part.kind == "ImageAccess"
    if part.kind == "Unmap":
        w.before("copies_check")
    elif part.kind == "Map" and "buffer" in operands and part.path("flags"):
        read = part.bits("flags", "read")
        is_read_only = f"submission.is_blocking && {value('flags')} == {read}"
        w.succeeded("copies_watch", "&call", is_read_only, value("pointer"), value("size"))
    elif operands.keys() & {"host", "host_side", "other_side"}:
        pointer, is_pending = value("host" if is_image else "pointer"), "!submission.is_blocking"
        width = f"{value('region')}.width" if is_image else value("width")
        is_linear = not is_image and "origin" not in operands
        if is_linear:
            w.before("heap_overrun_check", "&call", pointer, width)
        if not operands.get("writes" if is_image else "reads"):
            w.succeeded("copies_watch_frame", "&call", is_pending, pointer)
            return
        if is_linear:
            w.before("digest_source", "&call", pointer, width)
        elif not is_image:
            box = map(value, ("origin", "width", "height", "row_pitch", "slice_pitch"))
            pointer = f"FIRST_ROW({pointer}, {', '.join(box)})"
        w.succeeded("copies_watch", "&call", is_pending, pointer, width)
