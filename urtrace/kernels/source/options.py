"""Build options: those that decide what the source means."""

import re
import shlex
from typing import NamedTuple

_WORD = re.compile(rb"""(?:"[^"]*"|'[^']*'|\S)+""")
_WITH_VALUE = (b"-D", b"-U", b"-I")
_DEFINITION = re.compile(rb"-D(\w+)(\([^)]*\))?(?:=(.*))?", re.S)
# No other option reaches a compiler, since a trace may come from anywhere.
_LANGUAGE = re.compile(
    rb"-cl-(std=(?i:CL(C\+\+)?)[\d.]*|single-precision-constant|fast-relaxed-math|mad-enable"
    rb"|finite-math-only|unsafe-math-optimizations|no-signed-zeros)"
)


class BuildOptions(NamedTuple):
    definitions: dict[bytes, bytes]  # by name: the directives that do what -D and -U say
    folders: list[bytes]
    language: list[bytes]
    others: bytes  # all but -D, -U and -I, as they were given
    has_quotes: bool  # in a definition. Drivers differ on what those mean.


def parse_options(options: bytes) -> BuildOptions:
    """Raises ValueError for a macro with parameters and quotes, which drivers read differently."""
    definitions, folders, others, has_quotes = {}, [], [], False
    words = iter(_WORD.findall(options))
    for word in words:
        given = word + next(words, b"") if word in _WITH_VALUE else word
        (option,) = (each.encode("latin-1") for each in shlex.split(given.decode("latin-1")))
        if option.startswith(b"-I"):
            folders.append(option[2:])
        elif option.startswith(b"-U"):
            definitions[option[2:]] = b"#undef %b\n" % option[2:]
        elif found := _DEFINITION.fullmatch(option):
            name, parameters, value = found[1], found[2] or b"", found[3]
            if parameters and re.search(rb"""['\\]|=.*".*".""", given + b" "):
                raise ValueError("quotes in the definition of a macro with parameters")
            has_quotes |= option != given
            line = b" ".join([name + parameters, b"1" if value is None else value])
            definitions[name] = b"#undef %b\n#define %b\n" % (name, b" ".join(line.splitlines()))
        else:
            others.append(given)
    language = [*filter(_LANGUAGE.fullmatch, others)]
    return BuildOptions(definitions, folders, language, b" ".join(others), has_quotes)
