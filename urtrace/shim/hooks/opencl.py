"""OpenCL's own hooks: for source, SVM, and functions that are fetched by name."""

from urtrace.api.overlay import Description
from urtrace.shim.hooks.calling import CallingHooks

_RELAY = "programs_wrap_callback(&call, &pfn_notify, &user_data)"
_LEND = "if (flags & CL_MEM_USE_HOST_PTR) quarantine_lend(host_ptr)"
_WHOLE_PAGES = (
    "has_pages = size && size + 2 * SMALLEST_PAGE > size && "
    "settle_wants_pages(&opencl_api, context); "
    "if (has_pages) size = page_start(size + SMALLEST_PAGE - 1)"
)


class OpenclHooks(CallingHooks):
    @property
    def _real(self) -> str:
        return "real"

    def _ask_for_pages(self, allocate: Description) -> str:
        """SVM's alignment may be no larger than a vector's, so it gets a page to spare instead."""
        if "needs_map" in allocate.operands:
            return f"{_WHOLE_PAGES} + SMALLEST_PAGE"
        is_valid = "alignment < SMALLEST_PAGE && !(alignment & (alignment - 1))"
        return f"{_WHOLE_PAGES}; if (has_pages && {is_valid}) alignment = SMALLEST_PAGE"

    def _hook_allocation(self, part: Description, pointer: str) -> None:
        if "needs_map" not in part.operands:
            return super()._hook_allocation(part, pointer)
        self.succeeded += [
            "void *base = *returned",
            "if (has_pages && size != asked) "
            "*returned = svm_first_page(base), size -= SMALLEST_PAGE",
        ]
        super()._hook_allocation(part, pointer)
        self.succeeded.append("if (*returned != base) quarantine_shifted(*returned, base)")
        return None

    def _has_contents(self, buffer: Description) -> str:
        """Properties may import another API's memory."""
        has_properties = any(each.name == "properties" for each in self._function.params)
        return "host_ptr" + " || (properties && properties->name)" * has_properties

    def _hook_function(self) -> None:
        super()._hook_function()
        if self._function.name.startswith("clGetExtensionFunctionAddress"):
            operands = f"{self._given('platform')}, func_name, *returned"
            self.returned.append(f"if (!outcome) *returned = routes_extension({operands})")
            self.returned.append("outcome = CL_SUCCESS")

    def _hook_part(self, part: Description) -> None:
        super()._hook_part(part)
        pointer = self._name(part, "pointer")
        match part.kind:
            case "NewProgram" if part.operands.get("form") == "=binary":
                self.succeeded.append("code_record(*returned, binaries[0], lengths[0])")
            case "NewProgram" if part.operands.get("form") == "=source":
                self.succeeded.append("programs_record_source(*returned, count, strings, lengths)")
            case "Build":
                given = "program, options, num_devices, device_list, "
                has_headers = any(each.name == "input_headers" for each in self._function.params)
                given += (
                    "num_input_headers, input_headers, header_include_names"
                    if has_headers
                    else "0, NULL, NULL"
                )
                self.before += [f"source_explain(&call, (struct source_build){{{given}}})", _RELAY]
                # A build that fails still calls back, so one that is made to fail does too.
                for code in self._failed_builds():
                    notify = "((void (*)(cl_program, void *))pfn_notify)(program, user_data)"
                    self.refused.append(f"if (refusal == {code} && pfn_notify) {notify}")
            case "Link":
                self.before.append(_RELAY)
            case "NewKernels":
                self.succeeded.append(
                    "if (kernels) programs_name_kernels(*num_kernels_ret, kernels)"
                )
            case "CloneKernel":
                self.succeeded.append("twins_clone(*returned, source_kernel)")
            case "SetDestructor":
                self.before.append("destructors_wrap(&pfn_notify, &user_data)")
            case "NewBuffer" if "host_pointer" in part.operands:
                self.before.append(_LEND)
                self.succeeded.append(
                    'if (redzone_is_on()) log_skipped("allocations_without_red_zone")'
                )
            case "NewImage" if any(each.name == "host_ptr" for each in self._function.params):
                self.before.append(_LEND)
            case "Map" | "Unmap" if "buffer" not in part.operands:
                change = "+1" if part.kind == "Map" else "-1"
                self.succeeded.append(f"quarantine_count_mapping({pointer}, {change})")
            case "FreeEach":
                self.before += [
                    "void **bases = pfn_free_func ? NULL : "
                    "svm_freeing(num_svm_pointers, svm_pointers)",
                    "svm_pointers = bases ?: svm_pointers",
                ]
                self.returned.append("free(bases)")
            case "Free" if "waits" in part.operands:
                self.after.append("leases_update()")
