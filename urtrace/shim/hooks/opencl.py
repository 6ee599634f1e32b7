"""OpenCL's own hooks: for source, SVM, and functions that are fetched by name."""

from urtrace.api.overlay import Description
from urtrace.shim.hooks.track import build_has_failed
from urtrace.shim.hooks.wrapper import When, Wrapper

_CALLBACK = "&pfn_notify", "&user_data"
_HEADERS = "num_input_headers, input_headers, header_include_names"


def add_hooks(w: Wrapper) -> None:
    if w.function.name.startswith("clGetExtensionFunctionAddress"):
        w.call(
            When.RETURNED, "routes_extension", "&call", w.given("platform"), "func_name", "returned"
        )
    for part in w.parts:
        _add_program(w, part)
        _add_memory(w, part)


def _add_program(w: Wrapper, part: Description) -> None:
    match part.kind:
        case "NewProgram" if part.operands.get("form") == "=binary":
            w.call(When.SUCCEEDED, "code_record", "*returned", "binaries[0]", "lengths[0]")
        case "NewProgram" if part.operands.get("form") == "=source":
            w.call(
                When.SUCCEEDED, "programs_record_source", "*returned", "count", "strings", "lengths"
            )
        case "Build":
            headers = _HEADERS if w.has_parameter("input_headers") else "0, NULL, NULL"
            build = (
                f"(struct source_build){{program, options, num_devices, device_list, {headers}}}"
            )
            w.call(When.BEFORE, "source_explain", "&call", build)
            w.call(When.BEFORE, "programs_wrap_callback", "&call", *_CALLBACK)
            has_failed = build_has_failed(w) or "false"
            w.call(
                When.REFUSED, "programs_call_back", has_failed, "pfn_notify", "program", "user_data"
            )
        case "Link":
            w.call(When.BEFORE, "programs_wrap_callback", "&call", *_CALLBACK)
        case "NewKernels":
            w.call(When.SUCCEEDED, "programs_name_kernels", "num_kernels_ret", "kernels")
        case "CloneKernel":
            w.call(When.SUCCEEDED, "kernels_clone", "*returned", "source_kernel")


def _add_memory(w: Wrapper, part: Description) -> None:
    match part.kind:
        case "Allocate" if "needs_map" in part.operands:  # SVM's alignment is at most a vector's
            w.assign(When.BEFORE, "allocating.lacks_alignment", "true", first=True)
        case "Allocate" if part.operands.get("is_plain"):
            w.call(When.BEFORE, "usm_alignment", "&allocating", "alignment", to="alignment")
        case "NewBuffer" | "NewImage" if w.has_parameter("host_ptr"):
            w.call(When.BEFORE, "usm_lend", "flags & CL_MEM_USE_HOST_PTR", "host_ptr")
            if part.kind == "NewBuffer":
                w.call(When.SUCCEEDED, "buffer_count_without_red_zone")
            if part.kind == "NewBuffer" and w.has_parameter("properties"):
                w.call(
                    When.BEFORE, "buffer_has_contents", "host_ptr", "properties", to="has_contents"
                )
        case "SetDestructor":
            w.call(When.BEFORE, "buffer_wrap_destructor", *_CALLBACK)
        case "FreeEach":
            given = "pfn_free_func", "num_svm_pointers", "svm_pointers"
            w.declare("void **bases")
            w.call(When.BEFORE, "svm_freeing", "&bases", *given, to="svm_pointers")
            w.call(When.RETURNED, "free", "bases")
