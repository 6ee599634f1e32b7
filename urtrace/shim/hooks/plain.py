"""Plain hooks: those that serve any API, since they make no calls of their own."""

from urtrace.api.model import Api, Function
from urtrace.api.overlay import WAITS, Description, meaning_of, purpose_of, word_for
from urtrace.shim.hooks.operands import Operands


class Hooks(Operands):
    def __init__(self, api: Api, function: Function) -> None:
        super().__init__(api, function)
        self._meaning = meaning_of(function)
        self.refused: list[str] = []  # in place of all the others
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
        self.is_timed = False
        self.traits = ["0"]
        parts = self._meaning.effect.parts() if self._meaning.effect else []
        if self._meaning.part("Access", "Argument", "SetArgument", "Launch", "Free"):
            self.traits.append("NAMES_MEMORY")
        # A command's event is left out, since commands are most of the calls.
        makes_handle = any(api.types[output.type].is_handle for output in function.outputs)
        if self._meaning.part("Allocate") or (makes_handle and not self.is_enqueued):
            self.traits.append("MAY_LEAK")
        if purpose_of(function) in WAITS:
            self.traits.append("WAITS")
        self._hook_function()
        for part in parts:
            self._hook_part(part)
        for part in parts[:1]:
            self._hook_order(part)
            self._hook_leases(part)

    def _hook_function(self) -> None:
        """For a subclass."""

    def _hook_part(self, part: Description) -> None:
        """For a subclass."""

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
                operands = f"(void *){value('function')}, {value('event')}, {value('status')}"
                self.before.append(f"{value('function')} = callback_wrap({operands})")
            case "NewProgram" if "code" in effect.operands:
                operands = f"{value('program')}, {value('code')}, (size_t){value('size')}"
                self.succeeded.append(f"code_record({operands})")
            case "Import" if self._noun(effect) == "event":
                event = self._name(effect, "handle")
                self.succeeded.append(f"pending_submitted(&call, NULL, false, 0, NULL, {event})")
                self.succeeded.append(
                    f"if (protect_is_on()) slow_add(NULL, HANDLE_AT({event}), false)"
                )

    def _hook_leases(self, effect: Description) -> None:
        """What may end one, other than a command or a wait."""
        noun = self._noun(effect)
        if effect.kind in ("NewProgram", "Build", "Link", "NewKernel"):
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
        elif part.kind == "Map" and "buffer" in operands and (flags := self._path(part, "flags")):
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
                elif not is_image:
                    self.before.append(f"digest_source(&call, {pointer}, {width})")
                watch = f"host_watch(&call, {pointer}, {width})"
            self.succeeded.append(f"if (!{blocking}) {watch}")
            if "other_side" in operands and operands.get("reads"):
                self.before.append(f"unwritten_copying({value('pointer')})")
