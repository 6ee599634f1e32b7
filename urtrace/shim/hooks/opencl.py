"""OpenCL's own hooks: for source, SVM, and functions that are fetched by name."""

from urtrace.shim.hooks.part import EffectPart
from urtrace.shim.hooks.track import build_has_failed
from urtrace.shim.hooks.wrapper import Wrapper

_CALLBACK = "&pfn_notify", "&user_data"
_HEADERS = "num_input_headers, input_headers, header_include_names"
_INVALIDATES = "== CL_MAP_WRITE_INVALIDATE_REGION"
_UNDEFINES = "flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED"
# The functions that may discard contents: when they do, their hook, and its operands.
_DISCARDS = {
    "clEnqueueMapBuffer": (f"map_flags {_INVALIDATES}", "in_buffer", "buffer, offset, size"),
    "clEnqueueSVMMap": (f"flags {_INVALIDATES}", "svm", "svm_ptr, size"),
    "clEnqueueMigrateMemObjects": (_UNDEFINES, "buffers", "num_mem_objects, mem_objects"),
    "clEnqueueSVMMigrateMem": (_UNDEFINES, "each_svm", "num_svm_pointers, svm_pointers, sizes"),
    "clEnqueueMigrateMemINTEL": (_UNDEFINES, "svm", "ptr, size"),
}


def add_hooks(w: Wrapper) -> None:
    if w.function.name.startswith("clGetExtensionFunctionAddress"):
        w.returned("routes_extension", "&call", w.given("platform"), "func_name", "returned")
    if w.function.name == "clGetProgramInfo":
        asked = "param_name == CL_PROGRAM_BINARIES", "program", "param_value", "param_value_size"
        w.succeeded("origins_save", "&opencl_api", *asked)
    for part in w.parts:
        _add_program(w, part)
        _add_memory(w, part)
    _add_update(w)
    if w.function.name in _DISCARDS:
        _add_discard(w, *_DISCARDS[w.function.name])


def _add_update(w: Wrapper) -> None:
    """A driver with the early form of command buffers has an early form of updates too."""
    if w.function.name == "clUpdateMutableCommandsKHR":
        w.declare("struct updating updating")
        given = "command_buffer", "(cl_uint)(uintptr_t)word1", "word2", "word3"
        w.before("opencl_updates", "&updating", *given, to="word3")
        w.returned("updating_end", "&updating", "!call.result")
    elif w.function.name == "clGetMutableCommandInfoKHR":
        w.succeeded("opencl_tell_own_kernel", "command", "param_name", "param_value")
    elif w.function.name == "clCommandNDRangeKernelKHR" and w.function.variant:
        w.before.assign("launching.has_unseen_updates", "mutable_handle", first=True)


def _add_discard(w: Wrapper, condition: str, hook: str, operands: str) -> None:
    waits = {"wait_count": "&num_events_in_wait_list", "wait_list": "&event_wait_list"}
    given = {"call": "&call", "is_asked": condition, "queue": "command_queue"}
    w.declare("struct discarding discarding", **given, **waits)
    w.before(f"discard_{hook}", "&discarding", operands)
    w.returned("discard_end", "&discarding")


def _add_program(w: Wrapper, part: EffectPart) -> None:
    match part.kind:
        case "NewProgram" if part.operands.get("form") == "=binary":
            w.succeeded("code_record", "*returned", "binaries[0]", "lengths[0]")
            given = "num_devices", "device_list", "binaries", "lengths"
            w.succeeded("origins_load", "*returned", "driver_of(device_list[0])", *given)
        case "NewProgram" if part.operands.get("form") == "=source":
            w.succeeded("programs_record_source", "*returned", "count", "strings", "lengths")
        case "Build":
            headers = _HEADERS if w.has_parameter("input_headers") else "0, NULL, NULL"
            fields = f"program, options, num_devices, device_list, {headers}"
            build = f"(struct source_build){{{fields}}}"
            w.declare("char *new_options")
            w.before("source_explain", "&call", build, "&new_options", to="options")
            w.returned("free", "new_options")
            w.before("programs_wrap_callback", "&call", *_CALLBACK)
            has_failed = build_has_failed(w) or "false"
            w.refused("programs_call_back", has_failed, "pfn_notify", "program", "user_data")
        case "Link":
            w.before("programs_wrap_callback", "&call", *_CALLBACK)
        case "NewKernels":
            w.succeeded("programs_name_kernels", "num_kernels_ret", "kernels")
        case "CloneKernel":
            w.succeeded("kernels_clone", "*returned", "source_kernel")


def _add_memory(w: Wrapper, part: EffectPart) -> None:
    match part.kind:
        case "Allocate" if "needs_map" in part.operands:  # SVM cannot be aligned to a page
            w.before.assign("allocating.lacks_alignment", "true", first=True)
        case "Allocate" if part.operands.get("is_plain"):
            w.before("memory_alignment", "&allocating", "alignment", to="alignment")
        case "NewBuffer" | "NewImage" if w.has_parameter("host_ptr"):
            w.before("usm_lend", "flags & CL_MEM_USE_HOST_PTR", "host_ptr")
            if part.kind == "NewBuffer":
                w.succeeded("buffer_count_without_red_zone")
            if part.kind == "NewBuffer" and w.has_parameter("properties"):
                w.before("buffer_has_contents", "host_ptr", "properties", to="has_contents")
        case "Declare":  # all but a list of pointers is one flag
            w.succeeded("kernels_declare", "param_value_size >= sizeof(void *)", "kernel")
        case "SetDestructor":
            w.before("buffer_wrap_destructor", *_CALLBACK)
        case "FreeEach":
            given = "pfn_free_func", "num_svm_pointers", "svm_pointers"
            w.declare("void **bases")
            w.before("svm_freeing", "&bases", *given, to="svm_pointers")
            w.returned("free", "bases")
