"""Copies: LLVM copies a large struct byte by byte, in a loop that would hide its members."""

import re

from urtrace.kernels.ptx.syntax import PtxStatement

COPY = "copy"  # the name of a statement with a target, a source, an end and a start
_LOOP = re.compile(
    r"(?:mov\.[bu]64 \S+ \S+;)?"
    r"add\.s64 (?P<a>\S+) \S+ (?P<start>\S+);"
    r"ld(?:\.param|\.local|\.global)?\.[bu]8 (?P<byte>\S+) (?P<source>\[(?P=a)(?:\+\d+)?\]);"
    r"add\.s64 (?P<b>\S+) \S+ (?P=start);"
    r"st(?:\.local|\.global)?\.[bu]8 (?P<target>\[(?P=b)(?:\+\d+)?\]) (?P=byte);"
    r"add\.s64 (?P<next>\S+) (?P=start) 1;"
    r"setp\.lt\.u64 (?P<test>\S+) (?P=next) (?P<end>\d+);"
    r"(?:mov\.[bu]64 \S+ (?P=next);)?(?P=test)bra \S+;"
)
_MAX_LOOP = 32  # statements in such a loop, with the lines and labels of its debug information


def join_byte_copies(statements: list[PtxStatement]) -> None:
    """Each such loop becomes one pass, which copies all that is left."""
    labels: dict[str, int] = {}
    for last, (name, operands, _) in enumerate(statements):
        if name == ":":
            labels[operands] = last
        elif name == "bra" and 0 < last - (first := labels.get(operands.strip(), last)) < _MAX_LOOP:
            places = [n for n in range(first, last + 1) if not _is_skipped(statements[n])]
            if loop := _LOOP.fullmatch("".join(_plain(statements[n]) for n in places)):
                _join(statements, places, loop)


def _is_skipped(statement: PtxStatement) -> bool:
    """A directive, a label, a brace, or the address of a variable."""
    name, operands, _ = statement
    return name[0] in ".:{}" or (name == "add.u64" and "%SP" in operands)


def _plain(statement: PtxStatement) -> str:
    words = statement.operands.replace(",", " ").split()
    return f"{statement.guard}{statement.name} {' '.join(words)};"


def _join(statements: list[PtxStatement], places: list[int], loop: re.Match[str]) -> None:
    store = next(n for n in places if statements[n].name.startswith("st"))
    load, step = places[places.index(store) - 2], places[places.index(store) + 1]
    statements[store] = PtxStatement(COPY, "{target}, {source}, {end}, {start}".format_map(loop))
    statements[step] = PtxStatement("mov.b64", "{next}, {end}".format_map(loop))
    statements[load] = statements[places[-1]] = PtxStatement(".pragma", "")
