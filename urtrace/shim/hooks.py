"""Hooks: the C that a wrapper runs around its call, made from the overlay's effects.

The shim decides only what cannot wait for the checker. native/hooks/hooks.h and native/ur/ur.h
declare what is called here.
"""

from urtrace.api.model import UR, Api, Function, Kind, Shape
from urtrace.api.operands import OperandPath, resolve
from urtrace.api.overlay import Description, handle_type, meaning_of, overlay, word_for
from urtrace.api.results import ResultCodes

_DRAIN = "quarantine_drain(NULL)"
_ARGUMENT_VALUES = ("pointer", "handle")
_RETAINED = {
    "adapter": "adapters_count({0}, +1)",
    "context": "if (contexts_count({0}, 0)) contexts_count({0}, +1)",
    "kernel": "twins_count({0}, +1)",
}
_RELEASING = {
    "adapter": "if (!adapters_count({0}, -1)) redzone_adapter_goes(), native_queues_forget(NULL);"
    + _DRAIN,
    "context": "if (!contexts_count({0}, -1)) "
    "redzone_context_goes({0}), quarantine_unprotect({0}, true); quarantine_drain({0})",
    "queue": "if ({0}) native_queues_forget({0})",
    "usm_pool": _DRAIN,
    "kernel": "twins_count({0}, -1)",
}


class Hooks:
    def __init__(self, api: Api, function: Function) -> None:
        self._api, self._function, self._meaning = api, function, meaning_of(function)
        self.before: list[str] = []
        self.skip_if = self.retry_if = "false"  # the second is tested after a failure
        self.returned: list[str] = []
        self.succeeded: list[str] = []
        self.failed: list[str] = []
        self.after: list[str] = []  # the checker has heard of the result by then
        submit = self._meaning.part("Submit")
        self.is_enqueued = bool(
            submit and self._path(submit, "queue") and self._path(submit, "event")
        )
        self.is_timed = self.is_enqueued and function.api == UR
        parts = self._meaning.effect.parts() if self._meaning.effect else []
        naming = ("Access", "Argument", "SetArgument", "Launch", "Free")
        self.names_memory = bool(self._meaning.part(*naming))
        # A command's event is left out, since commands are most of the calls.
        makes_handle = any(api.types[output.type].is_handle for output in function.outputs)
        self.may_leak = bool(self._meaning.part("Allocate")) or (
            makes_handle and not self.is_enqueued
        )
        if function.api == UR:  # these make calls of their own
            self._hook_function()
            for part in parts:
                self._hook_memory(part)
                self._hook_object(part)
                self._hook_kernel(part)
        for part in parts[:1]:
            self._hook_order(part)
            self._hook_leases(part)

    def _hook_order(self, effect: Description) -> None:
        def value(name: str, default: str = "NULL") -> str:
            return self._value(effect, name, default)

        match effect.kind:
            case "Submit" if self.is_enqueued:
                blocking, events = value("is_blocking", "false"), self._array(effect, "events")
                for part in effect.parts():
                    self._hook_host_memory(part, blocking)
                if effect.operands.get("role") in ("=marker", "=barrier"):
                    finished = f"pending_finished(&call, {value('queue')})"
                    self.succeeded.append(f"if (!{events[0]}) {finished}")
                operands = ", ".join(
                    [value("queue"), blocking, *events, self._name(effect, "event")]
                )
                self.succeeded.append(f"pending_submitted(&call, {operands})")
            case "Wait" | "Poll":
                learnt = "(void)0"
                if "queue" in effect.operands:
                    learnt = f"pending_finished(&call, {value('queue')})"
                elif effect.kind == "Poll":
                    learnt = f"pending_waited(1, &{value('event')})"
                elif "events" in effect.operands:
                    learnt = f"pending_waited({', '.join(self._array(effect, 'events'))})"
                if "when" in effect.operands:
                    is_over = f"{value('when', 'false')} && {value('is_over', 'false')}"
                    answer, polled = self._name(effect, "is_over"), value("event", value("queue"))
                    running = f"*(char *){answer} = false"
                    if effect.kind == "Poll":
                        running = f"*(int *){answer} = *(int *){answer} ?: RUNNING"
                    self.before.append("enum poll poll = OLD_NEWS")
                    self.succeeded.append(f"if ({is_over}) poll = slow_poll(&call, {polled})")
                    self.succeeded.append(f"if (poll == PLAYS_RUNNING) {running}")
                    self.succeeded.append(f"if ({is_over}) host_look(), {learnt}")
                    self.after.append("if (poll == NEWS) leases_update()")
                else:
                    awaited = ", ".join(self._array(effect, "events"))
                    if "queue" in effect.operands:
                        awaited = f"1, &{value('queue')}"
                    self.before += ["host_look()", f"slow_before_wait(&call, {awaited})"]
                    self.succeeded.append(learnt)
                    self.after.append("leases_update()")
            case "NewQueue":
                is_in_order = f"!{value('is_out_of_order', 'false')}"
                self.succeeded.append(f"pending_new_queue({value('queue')}, {is_in_order})")
            case "SetCallback":
                operands = f"{value('function')}, {value('event')}, {value('status')}"
                self.before.append(f"{value('function')} = callback_wrap({operands})")
            case "NewProgram":
                operands = f"{self._name(effect, 'program')}, {value('code')}, {value('size')}"
                self.succeeded.append(f"code_record({operands})")
            case "Import" if self._noun(effect) == "event":
                event = self._name(effect, "handle")
                self.succeeded.append(f"pending_submitted(&call, NULL, false, 0, NULL, {event})")
                self.succeeded.append(
                    f"if (protect_is_on()) slow_add(NULL, HANDLE_AT({event}), false)"
                )

    def _hook_leases(self, effect: Description) -> None:
        """What begins a lease or may end one, other than a wait."""
        noun = self._noun(effect)
        if self.is_timed:
            queue, event = self._name(effect, "queue"), self._name(effect, "event")
            blocking = self._value(effect, "is_blocking", "false")
            awaited = ", ".join(self._array(effect, "events"))
            self.before[:0] = [
                f"struct settling settling = settle_begin({queue}, {blocking}, {awaited})",
                f"if (settling.patience && !{event}) {event} = (void *)&settling.own_event",
            ]
            made = f"settling.is_begun && !outcome ? HANDLE_AT({event}) : NULL"
            self.after.append(f"settle_end(&call, &settling, !outcome, {queue}, {awaited}, {made})")
        elif effect.kind in ("NewProgram", "Build", "Link", "NewKernel"):
            self.before.append("slow_pause(+1)")
            self.after.append("slow_pause(-1)")
        elif effect.kind in ("Import", "Export") or (effect.kind, noun) == ("Release", "mem"):
            self.after.append("leases_update()")

    def _hook_host_memory(self, part: Description, blocking: str) -> None:
        def value(name: str) -> str:
            return self._value(part, name, "0")

        operands, is_image = part.operands, part.kind == "ImageAccess"
        if part.kind == "Unmap":
            self.before.append("host_look()")
        elif part.kind == "Map" and (flags := self._path(part, "flags")):
            type = self._api.types[flags.field.type]
            read = sum(n for n in type.enumerators if word_for(flags.field.type, type, n) == "read")
            watch = f"host_watch(&call, {value('pointer')}, {value('size')})"
            self.succeeded.append(f"if ({blocking} && {value('flags')} == {read}) {watch}")
        elif operands.keys() & {"host", "host_side", "other_side"}:
            pointer = value("host" if is_image else "pointer")
            width = f"{value('region')}.width" if is_image else value("width")
            watch = f"host_watch_frame(&call, {pointer})"
            if not is_image and "origin" not in operands:
                self.before.append(f"block_check(&call, {pointer}, {width})")
            if operands.get("writes" if is_image else "reads"):
                if "origin" in operands and not is_image:
                    box = map(value, ("origin", "width", "height", "row_pitch", "slice_pitch"))
                    pointer = f"FIRST_ROW({pointer}, {', '.join(box)})"
                watch = f"host_watch(&call, {pointer}, {width})"
            self.succeeded.append(f"if (!{blocking}) {watch}")
            if "other_side" in operands and operands.get("reads"):
                self.before.append(f"unwritten_copying({value('pointer')})")

    def _hook_function(self) -> None:
        meaning, results = self._meaning, ResultCodes(self._api, self._function)
        patterns = overlay(self._function.api).results
        # Adapters allocate lazily, so almost any call may be the one that needs a buffer's memory.
        codes = sorted(results.matching(patterns.no_memory))
        if meaning.needs_memory:
            self.retry_if = _DRAIN
        elif codes and not meaning.part("Release", "Free", "Wait"):
            self.retry_if = f"({' || '.join(f'outcome == {code}' for code in codes)}) && {_DRAIN}"
        if meaning.counts_memory:
            counting = Description("", {"when": meaning.counts_memory})
            self.before.append(f"if ({self._value(counting, 'when', 'false')}) {_DRAIN}")
        for code in results.matching(patterns.adapter_specific):
            self.failed.append(f"if (outcome == {code}) failure_ask_adapters()")
        for output in self._function.outputs:
            noun = handle_type(output.type, self._api.types[output.type]).noun
            if noun == "adapter":
                # The Level Zero adapters agree on who takes a GPU only while none is force-loaded.
                self.before.append("char *injection = injection_hide()")
                self.returned.append("injection_restore(injection)")
                self.succeeded.append(
                    f"adapters_got({output.name}, {output.length}, {output.written})"
                )
            elif noun == "context":
                self.succeeded.append(f"contexts_count(HANDLE_AT({output.name}), +1)")
                if not meaning.part("Import"):
                    self.succeeded.append(f"redzone_new_context({output.name})")

    def _hook_memory(self, part: Description) -> None:
        pointer, is_plain = self._value(part, "pointer", "NULL"), part.operands.get("is_plain")
        context = self._function.params[0].name
        if part.kind == "Allocate" and is_plain:
            size, is_host = self._name(part, "size"), part.operands["kind"] == "=host"
            device = "NULL" if is_host else self._function.params[1].name
            is_device = part.operands["kind"] == "=device"
            self.before += [
                f"size_t asked = {size}, padded = {size} = redzone_padded({context}, asked)",
                f"bool has_pages = false; ASK_FOR_PAGES({context})",
            ]
            self.retry_if = f"{_DRAIN} | ({size} != asked && ({size} = padded = asked))"
            self.succeeded += [
                f"quarantine_allocated({context}, {pointer}, asked, {is_host:d})",
                f"redzone_allocated({context}, {device}, {pointer}, asked, padded != asked)",
                *[f"poison_usm({device}, {pointer}, asked)"] * (not is_host),
                f"if ({size} != asked || protect_is_on()) "
                f"quarantine_padded({pointer}, {size}, has_pages, {is_device:d})",
            ]
        elif part.kind == "NewBuffer" and "host_pointer" in part.operands:
            made, size = self._value(part, "handle", "NULL"), self._name(part, "size")
            is_given = self._value(part, "host_pointer", "NULL")
            self.succeeded.append(f"if (!{is_given}) poison_buffer({context}, {made}, {size})")
        elif part.kind == "Free" and is_plain:
            self.before.append(f"redzone_freeing({pointer})")
            real = f"(free_function)REAL({self._function.name})"
            self.skip_if = f"quarantine_hold({real}, {context}, {pointer})"
        elif part.kind == "Free" and self.is_enqueued:
            self.before.append(f"redzone_freeing({pointer}); quarantine_forget({pointer})")
        elif part.kind == "DescribeAllocation":
            self.before.append(f"quarantine_evict({pointer})")
            hide = f"quarantine_hide_padding({pointer}, {self._name(part, 'answer')})"
            self.succeeded.append(f"if ({self._value(part, 'asks_size', 'false')}) {hide}")

    def _hook_object(self, part: Description) -> None:
        handle, noun = self._value(part, "handle", "NULL"), self._noun(part)
        if part.kind == "Retain" and noun in _RETAINED:
            self.succeeded.append(_RETAINED[noun].format(handle))
        elif part.kind == "Release" and noun in _RELEASING:
            self.before += ["settle_end_helpers()", _RELEASING[noun].format(handle)]
        elif part.kind == "StopRuntime":
            self.before.append(f"redzone_adapter_goes(); {_DRAIN}")
        elif part.kind in ("Import", "Export") and noun == "context":
            native = self._value(part, "native", "NULL")
            self.succeeded.append(f"contexts_shared({handle}, (void *){native})")
        elif part.kind in ("Import", "Export") and noun == "queue":
            self.succeeded.append(f"SHARE_QUEUE({handle})")
        elif part.kind == "Export" and noun == "kernel":
            self.succeeded.append(f"twins_shared({handle})")
        elif part.kind == "Build":
            self.returned.append(f"EXPLAIN_BUILD({self._name(part, 'program')})")
        elif part.kind == "Link" and "program" in part.operands:
            made = self._value(part, "program", "NULL")
            self.before.append(f"void *leftover = {made}")
            self.returned.append(f"EXPLAIN_BUILD({made} == leftover ? NULL : {made})")

    def _hook_kernel(self, part: Description) -> None:
        def name(operand: str) -> str:
            return self._name(part, operand)

        if part.kind == "NewKernel":
            made = self._value(part, "kernel", "NULL")
            self.succeeded.append(f"twins_new_kernel({made}, {name('name')})")
        elif part.kind == "SetArgument":
            kind = f"{str(part.operands['kind'])[1:].upper()}_ARGUMENT"
            given = next((each for each in _ARGUMENT_VALUES if each in part.operands), "value")
            operands = [name("kernel"), name("index"), kind, self._value(part, "size", "0")]
            self.succeeded.append(f"twins_set_argument({', '.join(operands)}, {name(given)}, true)")
        elif part.kind == "Launch" and self.is_enqueued:
            self._hook_launch(part)

    def _hook_launch(self, launch: Description) -> None:
        """The kernel's twin takes its place, and gives it back if the driver refuses it."""
        kernel, queue = self._name(launch, "kernel"), self._function.params[0].name
        shape = ", ".join([*self._array(launch, "sizes"), self._name(launch, "origin")])
        begin = [
            "struct twin_launch twin __attribute__((cleanup(twins_launched))) = "
            f"twins_launch(&call, {queue}, {kernel}, {shape})",
            f"{kernel} = twin.kernel",
        ]
        swapped = [kernel]
        if each := next((p.operands["each"] for p in launch.parts() if "each" in p.operands), None):
            count = next(p.length for p in self._function.params if p.name == each)
            note = f"NOTE_ARGUMENTS({kernel}, {count}, {each})"
            begin = [note, *begin, f"ADD_ARGUMENT(twin, {count}, {each})"]
            swapped += [str(count), str(each)]
        self.before += begin
        self.returned.append("twins_launched(&twin)")
        restore = "".join(f"{name} = arguments.{name}, " for name in swapped)
        self.retry_if = f"({self.retry_if}) | (twins_refused(&twin) && ({restore}true))"

    def _path(self, effect: Description, name: str) -> OperandPath | None:
        operand, function = effect.operands.get(name), self._function
        is_path = isinstance(operand, str) and "each" not in effect.operands
        return resolve(self._api, function, function.params, str(operand)) if is_path else None

    def _name(self, effect: Description, name: str) -> str:
        return path.steps[0][1].name if (path := self._path(effect, name)) else "NULL"

    def _array(self, effect: Description, name: str) -> tuple[str, str]:
        path = self._path(effect, name)
        return (path.field.length, path.field.name) if path and path.field.length else ("0", "NULL")

    def _noun(self, effect: Description) -> str:
        path = self._path(effect, "handle")
        return handle_type(path.field.type, self._api.types[path.field.type]).noun if path else ""

    def _value(self, effect: Description, name: str, default: str) -> str:
        """An operand in C. It follows no pointer that cannot be read."""
        if not (path := self._path(effect, name)):
            return "true" if effect.operands.get(name) is True else default
        (_, first), *members = path.steps
        code, size = ".".join(field.name for _, field in path.steps), ""
        if first.shape is Shape.POINTER and not members:
            return f"HANDLE_AT({code})"
        if first.shape is Shape.POINTER:
            code, size = code.replace(".", "->", 1), f"sizeof *{first.name}"
        elif first.shape is Shape.BYTES:
            type = "char" if path.tested is None else "uint32_t"
            code, size = f"*(const {type} *){code}", f"sizeof({type})"
        if path.tested is not None:
            is_flags = self._api.types[path.field.type].kind is Kind.FLAGS
            tests = (f"({code} {'&' if is_flags else '=='} {each})" for each in path.tested)
            code = f"{'!' * path.is_negated}({' || '.join(tests)})"
        return f"(readable({first.name}, {size}) ? {code} : {default})" if size else code
