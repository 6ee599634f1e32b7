"""UR's part of a shim: its model, and the C that hands the wrappers to the loader."""

from collections.abc import Mapping

from urtrace.api.model import Binding
from urtrace.api.ur.header import Header
from urtrace.api.ur.layout import Layout

_GETTER = """\
EXPORTED int {getter}(uint32_t version, void **slots) {{
  static const struct slot known[] = {{{slots}}};
  return downstream_fill("{getter}", known, {count}, version, slots, __builtin_return_address(0));
}}
"""


def binding_of(header: Header, layout: Layout, offsets: Mapping[str, int] = {}) -> Binding:
    """`offsets` are those of a built-in loader's functions, which it does not export."""
    api = header.api([name for table in layout.values() for name in table])
    functions = header.declarations.functions.items()
    parameters = {name: [member.code for member in members] for name, members in functions}
    getters = []
    for getter, slots in layout.items():
        known = ", ".join(f"{{{slot}, ID_{name}, wrap_{name}}}" for name, slot in slots.items())
        getters.append(_GETTER.format(getter=getter, slots=known, count=len(slots)))
    needed = [name for name in offsets if name in layout or name.startswith("urLoader")]
    entries = "".join(f'{{"{name}", {offsets[name]}}}, ' for name in sorted(needed))
    unexported = f"const struct unexported unexported[] = {{{entries}{{NULL, 0}}}};"
    prologue = f"#include <ur_api.h>\n#define UR_VERSION {header.version}"
    return Binding(api, parameters, prologue, "\n".join([*getters, unexported]))
