"""The dialect of a driver's compiler, which a tiny kernel reports.

Only the driver knows which macros it defines, which version of the language it takes by default,
and which options it adds from the environment. So it is asked about each name that could matter.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import product

from urtrace.kernels.source.build import Dialect
from urtrace.kernels.source.options import BuildOptions

VERSION_MACRO, FAST_MATH_MACRO = b"__OPENCL_C_VERSION__", b"__FAST_RELAXED_MATH__"
ALWAYS_ASKED = frozenset([VERSION_MACRO, FAST_MATH_MACRO])
MAX_NAMES = 500  # in one query, so that the answer fits in the shim's buffer
_COMMENT = re.compile(
    rb"""("(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')|//.*|/\*(?s:.*?)(?:\*/|\Z)"""
)
_DIRECTIVE = re.compile(rb"^[ \t]*#[ \t]*(\w+)(.*)", re.M)
_NAME = re.compile(rb"\b[A-Za-z_]\w*")
_RESERVED = re.compile(rb"\b(?:__\w+__|(?:CL|FP|POCL)_\w+)\b")
# The preprocessor itself gives these their meaning.
_BUILT_IN = re.compile(
    rb"defined|_Pragma|__(?:attribute|VA_ARGS|VA_OPT|\w*FILE\w*|LINE|COUNTER|DATE|TIME\w*|INCLUDE_LEVEL)__"
)
_FEATURE_TEST = re.compile(rb"__(?:has|is)_\w+")
_CALL = re.compile(rb"\b(\w+)[ \t]*\([ \t]*([A-Za-z_]\w*)[ \t]*\)")
# These take no name, and urtrace's compiler answers them. It has the build's folders and headers.
_FILE_TEST = b"__has_include"
_LEFT_ALONE = _FILE_TEST, b"__has_include_next", b"__has_warning"
_SOUGHT_FILE = re.compile(rb'__has_include\w*[ \t]*\([ \t]*[<"]([\w./+-]+)[>"]')

_REPORT_MACRO = b'#ifdef %b\n"%b=" %b "\\n"\n#else\n"%b\\n"\n#endif\n'
_REPORT_FILE = b'\n#if %b\n"1"\n#else\n"0"\n#endif\n'
# The shim gives it zeros, which keep the compiler from working out the sums beforehand. Each sum is
# zero unless its product is fused.
_KERNEL = b"""
#pragma clang diagnostic ignored "-Weverything"
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#define URTRACE_TEXT(...) #__VA_ARGS__
#define URTRACE_VALUE(...) URTRACE_TEXT(__VA_ARGS__)
__constant char urtrace_macros[] =
%b"";
__kernel void urtrace_query(__global char *urtrace_answer) {
  float urtrace_x = 0x1.0008p0f + urtrace_answer[0], urtrace_y = 0x1.0008p0f + urtrace_answer[1];
#ifdef cl_khr_fp16
  half urtrace_h = 0x1.01p0f + urtrace_answer[3];
  urtrace_answer[3] = '0' + (urtrace_h * urtrace_h - (half)0x1.02p0f != 0);
#else
  urtrace_answer[3] = '0';
#endif
  urtrace_answer[0] = '0' + (sizeof(1.0) == 8);
  urtrace_answer[1] = '0' + (urtrace_x * urtrace_x - 0x1.001p0f != 0);
  urtrace_answer[2] = '0' + (mad(urtrace_y, urtrace_y, -0x1.001p0f) != 0);
  for (int urtrace_i = 0; urtrace_i < sizeof urtrace_macros && urtrace_i < %d; urtrace_i++)
    urtrace_answer[4 + urtrace_i] = urtrace_macros[urtrace_i];
}
"""
_ANSWER_BYTES = 60_000  # the shim's source.c has room for a little more

# An expression's fused product comes out of the front end as `mad`, and is then changed to `fma`.
_MAD = (
    b"__attribute__((internal_linkage, overloadable)) T urtrace_mad(T urtrace_a, T urtrace_b, "
    b"T urtrace_c) { urtrace_a *= urtrace_b; return urtrace_a + urtrace_c; }\n"
)
_MAD_TYPES = product((b"half", b"float", b"double"), (b"", b"2", b"3", b"4", b"8", b"16"))
_UNFUSED_MAD = b"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
%b#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#define mad(a, b, c) urtrace_mad(a, b, c)
""" % b"".join(_MAD.replace(b"T ", b"%b%b " % each) for each in _MAD_TYPES)
# It has no form in SPIR-V, and changes no result.
_NO_PREFETCH = b"#define __builtin_prefetch(address, ...) ((void)(address))\n"


def has_includes(text: bytes) -> bool:
    """Whether what it means may depend on files."""
    directives = _DIRECTIVE.findall(without_comments(text))
    return any(name.startswith(b"include") or _FILE_TEST in rest for name, rest in directives)


def names_that_matter(texts: Iterable[bytes], options: BuildOptions) -> set[bytes]:
    """The macros to ask the driver about: those that a directive tests, and reserved names. If the
    source needs another of the driver's macros, it fails to compile here and is not misread.
    A test with its argument, such as `__has_builtin(fma)`, counts as a macro."""
    text = without_comments(b"\n".join([*options.definitions.values(), *texts]))
    waiting = [*ALWAYS_ASKED, *options.definitions, *_RESERVED.findall(text)]
    bodies: dict[bytes, list[bytes]] = {}
    for directive, rest in _DIRECTIVE.findall(text):
        names = _NAME.findall(re.sub(rb'"[^"]*"', b"", rest))
        if directive == b"define" and names:
            bodies.setdefault(names[0], []).extend(names[1:])
        elif directive.startswith((b"if", b"elif", b"include")):
            waiting += names
    found = _used_by(waiting, bodies)
    return found.union(_feature_tests(text, bodies) if _FEATURE_TEST.search(text) else ())


def _used_by(waiting: list[bytes], bodies: dict[bytes, list[bytes]]) -> set[bytes]:
    """These names, and all that they may expand to."""
    found: set[bytes] = set()
    while waiting:
        if (name := waiting.pop()) not in found and not _BUILT_IN.fullmatch(name):
            found.add(name)
            waiting += bodies.get(name, ())
    return found


def _feature_tests(text: bytes, bodies: dict[bytes, list[bytes]]) -> Iterator[bytes]:
    """Each test with each name that it is given, directly or through the source's own macros."""
    for macro, argument in set(_CALL.findall(text)):
        for test in filter(_FEATURE_TEST.fullmatch, _used_by([macro], bodies)):
            yield test
            if test not in _LEFT_ALONE:
                yield b"%b(%b)" % (test, argument)
    yield from (b"%b(<%b>)" % (_FILE_TEST, file) for file in _SOUGHT_FILE.findall(text))


def query_for(names: Iterable[bytes]) -> bytes:
    """The source of a query kernel, which writes out the values of these macros."""

    def report(name: bytes) -> bytes:
        value = b'"%b"' % name if _FEATURE_TEST.fullmatch(name) else b"URTRACE_VALUE(%b)" % name
        macro, _, argument = name.partition(b"(")
        value = _REPORT_FILE % name if argument and macro == _FILE_TEST else value
        return _REPORT_MACRO % (macro, name, value, name)

    return _KERNEL % (b"".join(map(report, names)), _ANSWER_BYTES)


def dialect_in(answer: bytes, earlier: Dialect | None) -> Dialect:
    """Adds a query kernel's output to what is known. Raises ValueError if it is cut short."""
    if not answer.endswith(b"\n") or len(answer) >= _ANSWER_BYTES:
        raise ValueError("no whole answer")
    # PoCL renames each built-in function with a macro.
    lines = (line.partition(b"=") for line in re.sub(rb"\b_cl_", b"", answer[4:]).splitlines())
    macros = tuple((name, value if is_defined else None) for name, is_defined, value in lines)
    has_doubles, fuses_expressions, fuses_mad, halves = (each == ord("1") for each in answer[:4])
    known = (earlier.macros if earlier else ()) + macros
    return Dialect(known, has_doubles, fuses_expressions, fuses_mad, fuses_halves=halves)


def prelude_for(dialect: Dialect, options: BuildOptions) -> bytes:
    """The lines that give another compiler the driver's macros, and the build's own."""
    drivers, own = [_directives(*each) for each in dialect.macros], [*options.definitions.values()]
    lines = own + drivers if dialect.saw_definitions else drivers + own
    return _NO_PREFETCH + _UNFUSED_MAD * dialect.fuses_only_expressions + b"".join(lines)


def sought_files(dialect: Dialect) -> dict[bytes, bool]:
    """The files that `__has_include` asks for, and whether the driver's own folders have each."""
    start = _FILE_TEST + b"(<"
    sought = (each for each in dialect.macros if each[0].startswith(start))
    return {name.removeprefix(start).removesuffix(b">)"): value == b"1" for name, value in sought}


def _directives(name: bytes, value: bytes | None) -> bytes:
    test, _, argument = name.removesuffix(b")").partition(b"(")
    if argument:
        if not value or test == _FILE_TEST:
            return b""
        return b"#define URTRACE%b_%b() %b\n" % (test, argument, value)
    if value is None:
        return b"#undef %b\n" % name
    if name in _LEFT_ALONE:
        return b""
    if _FEATURE_TEST.fullmatch(name):  # to ask what the driver has not answered is an error
        return b"#undef %b\n#define %b(x) URTRACE%b_##x()\n" % (name, name, name)
    if value == name:  # it has parameters
        return b"#ifndef %b\n#define %b %b\n#endif\n" % (name, name, name)
    return b"#undef %b\n#define %b %b\n" % (name, name, value)


def without_comments(text: bytes) -> bytes:
    """With no comments, and each directive on one line."""
    joined = re.sub(rb"\\[ \t]*\n", b"", b"\n".join(text.splitlines()))
    return _COMMENT.sub(lambda found: found[1] or b" ", joined)
