"""What the console shows of a finding, and what it leaves out."""

import time
from codecs import BOM_UTF8

import pytest
from msgspec import structs

from urtrace.check.verdict import Verdict
from urtrace.config.profiles import load_profile
from urtrace.finding import Finding, Severity, Site
from urtrace.reports.console import verdict_lines
from urtrace.terminal.text import unpainted
from urtrace.trace.location import Frame

PACKAGES = "/env/lib/python3.12/site-packages"
MAIN = Frame("main", "/work/app.cpp", 9, "/work/app")


def finding(*stack, rule="usm-leak", severity=Severity.ERROR, **more):
    site = Site("", "urUSMFree", 7, stack)
    return Finding(rule, severity, "It is wrong", "Mend it.", site, "pMem=usm#1", [], "", 1, **more)


def shown(*findings, status=0, **settings):
    config = structs.replace(load_profile("default"), **settings)
    verdict = Verdict(config, calls=9, program_status=status)
    for each in findings:
        verdict.add(each)
    return "\n".join(verdict_lines(verdict, verdict.findings, unpainted))


def test_frames_that_tell_nothing_are_hidden():
    text = shown(
        finding(
            Frame(None, None, None, f"{PACKAGES}/cv2/cv2.so", 0x10),
            Frame("__pyx_pw_5dpctl_memcpy", None, None, f"{PACKAGES}/dpctl/_queue.so", 0x20),
            Frame("test_copy", f"{PACKAGES}/dpctl/tests/test_queue.py", 3, None),
            Frame("pytest_pyfunc_call", f"{PACKAGES}/_pytest/python.py", 157, None),
            Frame("_multicall", f"{PACKAGES}/pluggy/_callers.py", 121, None),
            Frame("_run_code", "<frozen runpy>", 88, None),
        )
    )
    assert text.splitlines()[1:3] == [
        f"  --> {PACKAGES}/dpctl/tests/test_queue.py:3 in test_copy",
        "      in urUSMFree, call 7, by dpctl",
    ]


def test_the_programs_own_header_and_source_are_shown_below_a_library():
    library = [
        Frame("f", f"/opt/include/lib/part{n % 3}/f.h", n + 1, "/work/app") for n in range(12)
    ]
    own = [Frame("wrap", "/work/src/wrap.hpp", line, "/work/app") for line in (4, 5)]
    lines = shown(finding(*library, *own, MAIN)).splitlines()
    assert [each.strip() for each in lines[3:7]] == [
        "... 10 more frames",
        "from /work/src/wrap.hpp:4 in wrap",
        "... 1 more frame",
        "from /work/app.cpp:9 in main",
    ]
    assert "more frame" not in shown(finding(*library, *own, MAIN), stack_depth=20)


def test_arguments_are_shown_only_where_they_explain():
    assert "pMem=usm#1" not in shown(finding(MAIN))
    assert "in urUSMFree(pMem=usm#1), call 7" in shown(finding(MAIN, shows_arguments=True))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_source_is_quoted_as_text_however_it_was_saved(tmp_path, ending):
    rows = b"\x0c", b"\tone(); // \xe9", b'\ttwo("\x1b[2J");' + b"x" * 500, b""
    (path := tmp_path / "a.py").write_bytes(BOM_UTF8 + ending.join(rows) + ending)
    lines = shown(finding(Frame("f", str(path), 3, None), started=time.time_ns())).splitlines()
    assert lines[2] == "         2 | one(); // \ufffd"
    assert lines[3].startswith('    >    3 | two("\\x1b[2J");xx')
    assert (len(lines[3]) < 250, lines[4].strip()) == (True, "in urUSMFree, call 7")


@pytest.mark.parametrize("file", ["/dev/zero", "/", "a\0b", "<string>"])
def test_what_is_no_source_file_is_not_read(file):
    assert " | " not in shown(finding(Frame("f", file, 1, None), started=time.time_ns()))


def test_notes_fold_unless_they_are_asked_for_or_explain_a_failure():
    leak = finding(MAIN, severity=Severity.NOTE, family="leaks")
    failed = finding(MAIN, rule="failed-call", severity=Severity.NOTE)
    assert shown(leak, failed).splitlines()[0] == (
        "urtrace: 2 notes not shown (1 usm-leak, 1 failed-call); --notes shows all notes"
    )
    assert shown(leak, failed, notes=True).count("note[") == 2
    assert shown(leak, failed, fail_on="note").count("note[") == 2
    assert shown(leak, failed, status=1).startswith("note[failed-call]")
    assert "note[usm-leak]" not in shown(leak, failed, status=1)
