"""Calling hooks: those that make calls of their own, through an API's table in native/calls."""

from urtrace.api.overlay import Description, handle_type, overlay
from urtrace.api.results import ResultCodes
from urtrace.shim.hooks.plain import Hooks

DRAIN = "quarantine_drain(NULL)"
_ARGUMENT_VALUES = ("pointer", "handle")
_RETAINED = {
    "context": "if (contexts_count({0}, 0)) contexts_count({0}, +1)",
    "kernel": "twins_count({0}, +1)",
}
_RELEASING = {
    "context": "if (!contexts_count({0}, -1)) "
    "redzone_context_goes({0}), quarantine_unprotect({0}, true), quarantine_drain({0})",
    "queue": "",
    "kernel": "twins_count({0}, -1)",
}


class CallingHooks(Hooks):
    @property
    def _table(self) -> str:
        return f"&{self._function.api}_api"

    @property
    def _real(self) -> str:
        """The function that the wrapper forwards to."""
        raise NotImplementedError

    def _ask_for_pages(self, allocate: Description) -> str:
        """C that may enlarge the size, and then sets `has_pages`."""
        raise NotImplementedError

    def _hook_function(self) -> None:
        meaning, results = self._meaning, ResultCodes(self._api, self._function)
        # Drivers allocate lazily, so almost any call may be the one that needs a buffer's memory.
        codes = sorted(results.matching(overlay(self._function.api).results.no_memory))
        if meaning.needs_memory:
            self.retry_if = DRAIN
        elif codes and not meaning.part("Release", "Free", "FreeEach", "Wait"):
            self.retry_if = f"({' || '.join(f'outcome == {code}' for code in codes)}) && {DRAIN}"
        if meaning.counts_memory:
            counting = Description("", {"when": meaning.counts_memory})
            self.before.append(f"if ({self._value(counting, 'when', 'false')}) {DRAIN}")
        if context := self._output("context"):
            self.succeeded.append(f"contexts_count(HANDLE_AT({context}), +1)")
            if not meaning.part("Import"):
                self.succeeded.append(f"redzone_new_context({self._table}, HANDLE_AT({context}))")

    def _hook_part(self, part: Description) -> None:
        self._hook_memory(part)
        self._hook_object(part)
        self._hook_kernel(part)

    def _hook_leases(self, effect: Description) -> None:
        if not self.is_enqueued:
            return super()._hook_leases(effect)
        queue, event = self._value(effect, "queue", "NULL"), self._name(effect, "event")
        blocking = self._value(effect, "is_blocking", "false")
        awaited = ", ".join(self._array(effect, "events"))
        operands = ", ".join([self._table, queue, blocking, awaited])
        self.before[:0] = [
            f"struct settling settling = settle_begin({operands})",
            f"if (settling.patience && !{event}) {event} = (void *)&settling.own_event",
        ]
        made = f"settling.is_begun && !outcome ? HANDLE_AT({event}) : NULL"
        self.after.append(f"settle_end(&call, &settling, !outcome, {queue}, {awaited}, {made})")
        return None

    def _hook_memory(self, part: Description) -> None:
        pointer, is_plain = self._value(part, "pointer", "NULL"), part.operands.get("is_plain")
        if part.kind == "Allocate" and is_plain:
            self._hook_allocation(part, pointer)
        elif part.kind == "NewBuffer" and "host_pointer" in part.operands:
            made, size = self._value(part, "handle", "NULL"), self._name(part, "size")
            poison = f"poison_buffer({self._table}, {self._given('context')}, {made}, {size})"
            self.succeeded.append(f"if (!({self._has_contents(part)})) {poison}")
        elif part.kind == "Free" and is_plain:
            self.before += [
                f"redzone_freeing({pointer})",
                f"void *base = quarantine_base({pointer})",
            ]
            operands = f"(free_function){self._real}, {self._given('context')}, {pointer}"
            self.skip_if = f"quarantine_hold({operands}) || ({pointer} = base, false)"
        elif part.kind == "Free" and self.is_enqueued:
            self.before.append(f"redzone_freeing({pointer}); quarantine_forget({pointer})")
        elif part.kind == "DescribeAllocation":
            self.before.append(f"quarantine_evict({pointer})")
            hide = f"quarantine_hide_padding({pointer}, {self._name(part, 'answer')})"
            self.succeeded.append(f"if ({self._value(part, 'asks_size', 'false')}) {hide}")

    def _has_contents(self, buffer: Description) -> str:
        return self._value(buffer, "host_pointer", "NULL")

    def _hook_allocation(self, part: Description, pointer: str) -> None:
        size, is_host = self._name(part, "size"), part.operands["kind"] == "=host"
        context, device, table = self._given("context"), self._given("device"), self._table
        is_closed = self._value(part, "needs_map", f"{part.operands['kind'] == '=device':d}")
        self.before += [
            f"size_t asked = {size}, padded = {size} = redzone_padded({context}, asked)",
            f"bool has_pages = false; {self._ask_for_pages(part)}",
        ]
        self.retry_if = f"{DRAIN} | ({size} != asked && ({size} = padded = asked))"
        self.succeeded += [
            f"quarantine_allocated({table}, {context}, {pointer}, asked, {is_host:d})",
            f"redzone_allocated({context}, {is_host:d}, {device}, {pointer}, asked, "
            "padded != asked)",
            *[f"poison_usm({table}, {context}, {device}, {pointer}, asked)"] * (not is_host),
            f"if ({size} != asked || protect_is_on()) "
            f"quarantine_padded({pointer}, {size}, has_pages, {is_closed})",
        ]

    def _hook_object(self, part: Description) -> None:
        handle, noun = self._value(part, "handle", "NULL"), self._noun(part)
        if part.kind == "Retain" and noun in _RETAINED:
            self.succeeded.append(_RETAINED[noun].format(handle))
        elif part.kind == "Release" and noun in _RELEASING:
            self.before += ["settle_end_helpers()", _RELEASING[noun].format(handle)]
        elif part.kind == "Build":
            self._explain_build(self._name(part, "program"))
        elif part.kind == "Link" and "program" in part.operands:
            made = self._value(part, "program", "NULL")
            self.before.append(f"void *leftover = {made}")
            self._explain_build(f"{made} == leftover ? NULL : {made}")

    def _failed_builds(self) -> list[int]:
        """The results which say that a compiler or a linker has refused the program."""
        pattern = overlay(self._function.api).results.has_build_log
        return sorted(ResultCodes(self._api, self._function).matching(pattern))

    def _explain_build(self, program: str) -> None:
        for code in self._failed_builds():
            ask = f"failure_ask_build_log({self._table}, {program})"
            self.failed.append(f"if (outcome == {code}) {ask}")

    def _hook_kernel(self, part: Description) -> None:
        def name(operand: str) -> str:
            return self._name(part, operand)

        if part.kind == "NewKernel":
            made = self._value(part, "kernel", "NULL")
            self.succeeded.append(f"twins_new_kernel({self._table}, {made}, {name('name')})")
        elif part.kind == "SetArgument":
            kind = f"{str(part.operands['kind'])[1:].upper()}_ARGUMENT"
            given = next((each for each in _ARGUMENT_VALUES if each in part.operands), "value")
            argument = (
                f"{kind}, {self._value(part, 'size', '0')}, (void *){name(given)}, {self._real}"
            )
            slot = f"{name('kernel')}, {name('index')}"
            self.succeeded.append(f"twins_set_argument({slot}, (struct argument){{{argument}}})")
        elif part.kind == "Launch" and self.is_enqueued:
            self._hook_launch(part)

    def _hook_launch(self, launch: Description) -> None:
        """The kernel's twin takes its place, and gives it back if the driver refuses it."""
        kernel, queue = self._name(launch, "kernel"), self._given("queue")
        places = self._name(launch, "origin"), self._array(launch, "group")[1]
        work = "(struct work){" + ", ".join([*self._array(launch, "sizes"), *places]) + "}"
        begin = [
            "struct twin_launch twin __attribute__((cleanup(twins_launched))) = "
            f"twins_launch(&call, {queue}, {kernel}, {work})",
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

    def _given(self, noun: str) -> str:
        """The parameter that is a handle of this kind."""
        return self._handle_parameter(noun, is_output=False) or "NULL"

    def _output(self, noun: str) -> str | None:
        return self._handle_parameter(noun, is_output=True)

    def _handle_parameter(self, noun: str, is_output: bool) -> str | None:
        for param in self._function.params:
            found = handle_type(param.type, self._api.types[param.type]).noun
            if (found, param.output) == (noun, is_output):
                return param.name
        return None
