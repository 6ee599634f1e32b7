"""UR's part of a shim: its model, and the C that hands the wrappers to the loader."""

from urtrace.api.model import Binding
from urtrace.api.ur.header import Header
from urtrace.api.ur.layout import Layout

_PROLOGUE = """\
#include "ur/ur.h"
#include <ur_api.h>
#if {is_recent}
#include "ur/timed_queues.h"
const struct ur_numbers ur_numbers = UR_NUMBERS;
#else
const struct ur_numbers ur_numbers = {{.shared = {{{build_numbers}}}}};
#define TIMED(forward) forward
#undef ASK_FOR_PAGES
#define ASK_FOR_PAGES(context)
#endif
"""
_GETTER = """\
__attribute__((visibility("default"))) int {getter}(uint32_t version, void **slots) {{
  static const struct slot known[] = {{{slots}}};
  static const struct table table = {{"{getter}", known, {count}}};
  return downstream_fill(&table, version, slots, __builtin_return_address(0));
}}
"""


def binding_of(header: Header, layout: Layout) -> Binding:
    api = header.api([name for table in layout.values() for name in table])
    functions = header.declarations.functions.items()
    parameters = {name: [member.code for member in members] for name, members in functions}
    getters = []
    for getter, slots in layout.items():
        known = ", ".join(f"{{{slot}, ID_{name}, wrap_{name}}}" for name, slot in slots.items())
        getters.append(_GETTER.format(getter=getter, slots=known, count=len(slots)))
    has_logs = "urProgramGetBuildInfo" in parameters
    prologue = _PROLOGUE.format(
        is_recent=int(api.version >= (0, 10)), build_numbers="UR_BUILD_NUMBERS" if has_logs else "0"
    )
    return Binding(api, parameters, prologue, "\n".join(getters))
