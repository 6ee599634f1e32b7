"""UR's own hooks: for its adapters, and for what it shares with native code."""

from urtrace.api.overlay import Description, overlay
from urtrace.api.results import ResultCodes
from urtrace.shim.hooks.calling import DRAIN, CallingHooks

_ADAPTERS_GO = "redzone_api_goes(&ur_api)"
_RELEASING = {
    "adapter": "settle_end_helpers(); if (!adapters_count({0}, -1)) "
    f"{_ADAPTERS_GO}, native_queues_forget(NULL), {DRAIN}",
    "queue": "if ({0}) native_queues_forget({0})",
    "usm_pool": f"settle_end_helpers(); {DRAIN}",
}


class UrHooks(CallingHooks):
    @property
    def _real(self) -> str:
        return f"REAL({self._function.name})"

    def _ask_for_pages(self, allocate: Description) -> str:
        return f"ASK_FOR_PAGES({self._given('context')})"

    def _hook_function(self) -> None:
        super()._hook_function()
        self.is_timed = self.is_enqueued
        self.traits.append("HAS_ADAPTER")
        pattern = overlay(self._function.api).results.adapter_specific
        for code in ResultCodes(self._api, self._function).matching(pattern):
            self.failed.append(f"if (outcome == {code}) adapters_explain_failure()")
        for output in self._function.outputs:
            if output.name == self._output("adapter"):
                # The Level Zero adapters agree on who takes a GPU only while none is force-loaded.
                self.before.append("char *injection = injection_hide()")
                self.returned.append("injection_restore(injection)")
                self.succeeded.append(
                    f"adapters_got({output.name}, {output.length}, {output.written})"
                )
        if context := self._output("context"):
            layered = f"log_number(R_LAYERED, (uintptr_t)HANDLE_AT({context}))"
            self.before.append("unsigned calls_before = adapter_calls")
            self.succeeded.append(f"if (adapter_calls != calls_before) {layered}")

    def _hook_object(self, part: Description) -> None:
        super()._hook_object(part)
        handle, noun = self._value(part, "handle", "NULL"), self._noun(part)
        if part.kind == "Retain" and noun == "adapter":
            self.succeeded.append(f"adapters_count({handle}, +1)")
        elif part.kind == "Release" and noun in _RELEASING:
            self.before.append(_RELEASING[noun].format(handle))
        elif part.kind == "StopRuntime":
            self.before.append(f"{_ADAPTERS_GO}; {DRAIN}")
        elif part.kind in ("Import", "Export") and noun == "context":
            native = self._value(part, "native", "NULL")
            self.succeeded.append(f"contexts_shared({handle}, (void *){native})")
        elif part.kind in ("Import", "Export") and noun == "queue":
            self.succeeded.append(f"SHARE_QUEUE({handle})")
        elif part.kind == "NewBuffer" and "host_pointer" in part.operands:
            record = f"code_record_constants({handle}, {self._has_contents(part)}, size)"
            self.succeeded.append(f"if ({self._value(part, 'copies_host_memory', '0')}) {record}")
        elif part.kind == "Import" and noun == "program":
            self.succeeded.append(f"native_code_record({handle})")
        elif part.kind == "Import" and noun == "kernel":
            self.succeeded.append(f"native_code_name({handle}, {self._name(part, 'program')})")
        elif part.kind == "Export" and noun == "kernel":
            self.succeeded.append(f"twins_shared({handle})")
