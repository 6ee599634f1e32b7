"""A module with one kernel, which has its checks and one more parameter."""

from collections.abc import Iterator, Sequence

from urtrace.kernels.gpu_protocol import GpuLaunch, offset_in, size_of
from urtrace.kernels.probes import KernelTrait, PointerLimits, PointerSlot
from urtrace.kernels.ptx.module import WARP, WITH_OFFSET, PtxModule
from urtrace.kernels.ptx.rewrite.body import GENERIC, Body, space_in
from urtrace.kernels.ptx.rewrite.function import CheckedFunction
from urtrace.kernels.ptx.rewrite.judge import CONTEXT, CONTEXT_PARAMETERS, device_functions
from urtrace.kernels.ptx.rewrite.limits import LAUNCH, KernelTables, RegisterLimits
from urtrace.kernels.ptx.rewrite.origins import RegisterOrigins
from urtrace.kernels.ptx.syntax import PtxFunction, PtxVariable, words_in
from urtrace.kernels.reasons import NotInstrumented, Reason
from urtrace.kernels.rewrite.graph import reached
from urtrace.kernels.rewrite.instrument import Instrumented

MAX_CHARACTERS = 8 << 20  # of a kernel and the functions that it calls
_REGISTERS, _MAX_REGISTERS, _REGISTER_STEP = 1 << 16, 255, 8  # of a group, and of a work-item
_SYCL_KERNELS, _OF_COMPILERS = ("_ZTS", "__sycl_kernel"), ("_$_str", "$str", "__cudart_")
_SCHEDULERS = 4  # each has its own quarter of the registers


def instrument_ptx(
    module: PtxModule, kernel: bytes, group_size: int, has_device_globals: bool
) -> Instrumented | Reason:
    """The kernel is to fit a group of this size. With `has_device_globals`, the host may write any
    of the module's variables."""
    if not module.entry_point(kernel):
        return Reason.NO_CODE
    try:
        return _Rewriting(module, kernel.decode(), group_size).instrumented(has_device_globals)
    except NotInstrumented as refusal:
        return refusal.reason
    except (LookupError, ValueError, StopIteration):
        return Reason.UNSUPPORTED_CODE


class _Rewriting:
    def __init__(self, module: PtxModule, kernel: str, group_size: int) -> None:
        self._module, self._functions = module, module.text.functions
        self._kernel, self._group_size, self._tables = kernel, group_size, KernelTables()
        self._bodies = self._read(
            [e for e in (kernel, kernel + WITH_OFFSET) if e in self._functions]
        )
        self._limits = {
            name: RegisterLimits(e, RegisterOrigins(module, e), self._tables)
            for name, e in self._bodies.items()
        }
        self._looks_up = any(each.looks_up for each in self._limits.values())

    def instrumented(self, has_device_globals: bool) -> Instrumented:
        bodies, limits = self._bodies, self._limits.values()
        variables = [each.text for each in self._variables(has_device_globals)]
        code = {name: self._code_of(name) for name in bodies}  # this finds the slots and the lines
        callees = dict.fromkeys(name for each in bodies.values() for name in each.callees)
        lines, slots = self._tables.lines.in_order(), self._tables.slots
        parts = [
            *(each.replace(", debug", "") for each in self._module.text.header),
            *variables,
            device_functions(len(lines)),
            *(f"{self._signature(name)};" for name in callees),
            *(f"{self._signature(name)}\n{{\n{each}\n}}" for name, each in code.items()),
        ]
        is_partial = any(map(self._has_unchecked_accesses, bodies))
        traits = KernelTrait.PTX | KernelTrait.PARTLY_BOUNDED * is_partial
        traits |= KernelTrait.LOOKS_UP * (self._looks_up or any(each.is_loose for each in limits))
        parameters = bodies[self._kernel].parameters
        return Instrumented(
            "\n".join([*parts, "\0"]).encode(),
            len(parameters),
            lines,
            traits,
            [PointerSlot(each.argument, each.offset, False, False) for each in slots],
            are_global=bytes(map(_is_buffer, parameters)),
        )

    def _read(self, waiting: list[str]) -> dict[str, Body]:
        bodies: dict[str, Body] = {}
        characters = 0
        while waiting:
            if (name := waiting.pop()) in bodies or not (body := self._functions[name].body):
                continue
            if (characters := characters + self._module.text.length_of(body)) > MAX_CHARACTERS:
                raise NotInstrumented(Reason.TOO_LARGE)
            bodies[name] = Body(self._module, name)
            waiting += bodies[name].callees
        return bodies

    def _variables(self, has_device_globals: bool) -> list[PtxVariable]:
        """The new module has its own copy of each, so none may be one that anything writes."""
        declared, bodies = self._module.text.variables, self._bodies.values()
        named = (name for each in bodies for name in each.names - each.variables.keys())
        found = reached(named, lambda e: words_in(declared[e].text) if e in declared else ())
        used = [each for name, each in declared.items() if name in found]
        kept = (each for each in used if space_in(each.text) != "shared")
        if any(has_device_globals or not self._is_constant(each) for each in kept):
            raise NotInstrumented(Reason.SHARED_VARIABLES)
        return used

    def _is_constant(self, variable: PtxVariable) -> bool:
        """PTX does not say. But in SYCL, each variable is a constant or a device global."""
        is_of_sycl = self._kernel.startswith(_SYCL_KERNELS) and ".visible" not in variable.text
        is_known = space_in(variable.text) == "const" or variable.name.startswith(_OF_COMPILERS)
        return "=" in variable.text and (is_of_sycl or is_known)

    def _has_unchecked_accesses(self, name: str) -> bool:
        body, checked = self._bodies[name], self._limits[name].accesses
        left_out = (each for at, each in body.accesses.items() if at not in checked)
        return body.has_unknown_accesses or any(each.space != "local" for each in left_out)

    def _code_of(self, name: str) -> str:
        body, limits = self._bodies[name], self._limits[name]
        own = list(self._context(limits)) if body.declared.is_entry else []
        return "\n".join(CheckedFunction(body, limits, self._tables, self._bodies).code(own))

    def _context(self, limits: RegisterLimits) -> Iterator[str]:
        yield f".reg .b64 {', '.join(CONTEXT)};"
        for register, field in zip(CONTEXT, GpuLaunch._fields, strict=False):
            yield f"ld.param.u64 {register}, [{LAUNCH}+{offset_in(GpuLaunch, field)}];"
        if not (known := limits.known() if self._looks_up else []):
            yield "mov.u64 %ut_known, -1;"
            return
        yield f".local .align 8 .b8 ut_known[{8 + len(known) * size_of(PointerLimits)}];"
        yield from ("mov.u64 %ut_known, ut_known;", f"st.local.u64 [ut_known], {len(known)};")
        for place, ((start, *rest), space) in enumerate(known):
            yield f"{'mov' if space == GENERIC else f'cvta.{space}'}.u64 %ut_a, {start};"
            for word, value in enumerate(("%ut_a", *rest), 1 + place * len(PointerLimits._fields)):
                yield f"st.local.u64 [ut_known+{8 * word}], {value};"

    def _signature(self, name: str) -> str:
        function = self._functions[name]
        results = f"({function.results}) " * bool(function.results.strip())
        if not (body := self._bodies.get(name)):
            return f".extern .func {results}{name}({function.parameters})"
        if not function.is_entry:
            return f".func {results}{name}{_listed([*body.parameters, *CONTEXT_PARAMETERS])}"
        # DPC++ passes the launch's offset after all other arguments.
        count = len(self._bodies[self._kernel].parameters)
        size = size_of(GpuLaunch) + len(self._tables.slots) * size_of(PointerLimits)
        added = f".param .align 8 .b8 {LAUNCH}[{size}]"
        parameters = _listed([*body.parameters[:count], added, *body.parameters[count:]])
        return f".visible .entry {name}{parameters}{function.directives}{self._budget(function)}"

    def _budget(self, kernel: PtxFunction) -> str:
        """The checks need registers, which a large group may not have."""
        warps = -(-self._group_size // (WARP * _SCHEDULERS)) * _SCHEDULERS
        most = _REGISTERS // max(warps * WARP, 1) // _REGISTER_STEP * _REGISTER_STEP
        has_own = any(each in kernel.directives for each in ("ntid", "maxnreg"))
        return "" if has_own or not 0 < most < _MAX_REGISTERS else f" .maxnreg {most}"


def _listed(parameters: Sequence[str]) -> str:
    return "(\n" + ",\n".join(parameters) + "\n)"


def _is_buffer(parameter: str) -> bool:
    return ".ptr" in parameter and (".global" in parameter or ".const" in parameter)
