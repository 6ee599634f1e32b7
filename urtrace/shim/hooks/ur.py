"""UR's own hooks: for its adapters, device times, and what it shares with native code."""

from urtrace.api.overlay import overlay
from urtrace.shim.hooks.part import EffectPart
from urtrace.shim.hooks.wrapper import Wrapper

_RECENT = (0, 10)  # as IS_RECENT in native/ur/ur.h


def add_hooks(w: Wrapper) -> None:
    w.traits.append("HAS_ADAPTER")
    if is_specific := w.result_is(overlay(w.function.api).results.adapter_specific):
        w.failed("adapters_explain_failure", is_specific)
    for output in w.function.outputs:
        if output.name == w.handle("adapter", is_output=True):
            w.declare("char *injection")
            w.before("injection_hide", to="injection")
            w.returned("injection_restore", "injection")
            w.succeeded("adapters_got", output.name, f"{output.length}", f"{output.written}")
    if context := w.handle("context", is_output=True):
        w.declare("unsigned calls_before")
        w.before.assign("calls_before", "this_thread.adapter_calls")
        w.succeeded("adapters_note_context", "calls_before", f"HANDLE_AT({context})")
    if w.function.name == "urProgramGetInfo":
        asked = "propName == UR_PROGRAM_INFO_BINARIES", "hProgram", "pPropValue", "propSize"
        w.succeeded("origins_save", "&ur_api", *asked)
    if w.api.version >= _RECENT:
        _add_playing(w)
    for part in w.parts:
        _add_part(w, part)
        if w.api.version >= _RECENT:
            _add_recent_part(w, part)


def _add_playing(w: Wrapper) -> None:
    match w.function.name:
        case "urDeviceGet":
            w.before("played_hide_devices", "&call", "hPlatform", "pNumDevices")
        case "urDeviceGetInfo":
            w.succeeded("played_answer", "propName", "pPropValue")
        case "urDeviceSelectBinary":
            given = "pBinaries", "NumBinaries", "pSelectedBinary"
            w.succeeded("played_select_binary", "&call", *given)


def _add_part(w: Wrapper, part: EffectPart) -> None:
    handle = part.value("handle")
    match part.kind, part.noun:
        case "Retain", "adapter":
            w.succeeded("adapters_retain", handle)
        case "Release", "adapter":
            w.before("adapters_release", handle)
        case "Release", "usm_pool":
            w.before("quarantine_flush", "NULL")
        case "Release", "queue":
            w.before("native_queues_forget", handle)
        case "StopRuntime", _:
            w.before("adapters_stop")
        case "Import" | "Export", "context":
            w.succeeded("contexts_share", handle, f"(void *){part.value('native')}")
        case "Import" | "Export", "queue":
            w.succeeded("native_queues_add", handle)
        case "Import", "program":
            w.succeeded("native_code_record", handle)
        case "NewProgram", _ if part.operands.get("form") == "=binary":
            several = "numDevices, phDevices, ppBinaries, pLengths"
            given = several if w.has_parameter("ppBinaries") else "1, &hDevice, &pBinary, &size"
            w.succeeded("origins_load", part.value("program"), '""', given)
        case "Import", "kernel":
            w.succeeded("native_code_name", handle, part.name("program"))
        case "NewBuffer", _ if "host_pointer" in part.operands:
            is_copy, contents = part.value("copies_host_memory"), part.value("host_pointer")
            w.succeeded("code_record_constants", is_copy, handle, contents, "size")


def _add_recent_part(w: Wrapper, part: EffectPart) -> None:
    match part.kind, part.noun:
        case "Allocate", _ if part.operands.get("is_plain"):
            w.declare("ur_usm_desc_t aligned")
            w.before("usm_description", "&allocating", "pUSMDesc", "&aligned", to="pUSMDesc")
        case "Submit", _ if w.is_enqueued:
            w.declare("struct timing timing")
            w.before_attempt("device_times_begin", "&timing", "hQueue", "phEvent", to="phEvent")
            w.after_attempt("device_times_end", "&call", "&timing", to="phEvent")
        case "NewProgram", _ if part.operands.get("form") == "=binary":
            w.succeeded("programs_note_metadata", part.value("program"), "pProperties")
        case "BeginCapture" | "EndCapture", _:
            change = "+1" if part.kind == "BeginCapture" else "-1"
            w.succeeded("device_times_count_capture", change)
        case "Retain" | "Release", "queue":
            change = "+1" if part.kind == "Retain" else "-1"
            w.before("device_times_count_queue", part.value("handle"), change)
        case "Release", "context" | "adapter":
            w.before("device_times_release_events", w.given("context"))
        case "UpdateLaunches", _ if _has_update_lists(w):
            w.declare("struct updating updating")
            updates = "numKernelUpdates", "pUpdateKernelLaunch"
            w.before("ur_updates", "&updating", *updates, to="pUpdateKernelLaunch")
            w.returned("updating_end", "&updating", "!call.result")
        case "Launch", _ if w.has_parameter("phCommand") and not _has_update_lists(w):
            w.before.assign("launching.has_unseen_updates", "phCommand", first=True)
        case "Launch", _ if w.has_parameter("pArgs"):
            w.before("launch_note_arguments", "hKernel", "numArgs", "pArgs", first=True)
            given = "&launching", "&numArgs", "arguments.numArgs", "arguments.pArgs"
            w.before_attempt("launch_arguments", *given, to="pArgs")
            if w.dry_run:
                w.dry_run("launch_arguments", *given, to="pArgs", first=True)


def _has_update_lists(w: Wrapper) -> bool:
    """Before the release that has this function, an update had another form."""
    return any(each.name == "urEnqueueCommandBufferExp" for each in w.api.functions)
