import re
import sys

import pytest
from world import NEWEST, ROOT, cpu_device, execute, prefix_of

RAISING = '''"""It cannot work."""
from urtrace.finding import Severity
from urtrace.rule import Rule
from urtrace.state.facts import Called
rule = Rule("{id}", Severity.NOTE, __doc__)
rule.on(Called)(lambda called, state, call: call.argument("nothing"))
'''


@pytest.fixture
def example(tmp_path):
    page = (ROOT / "docs" / "own-rules.md").read_text()
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", page, re.M | re.S):
        (tmp_path / name).write_text(content)


def test_the_example_passes_its_own_test(example, tmp_path):
    prefix_of(NEWEST)
    assert "1 passed" in execute(sys.executable, "-m", "pytest", cwd=tmp_path).stdout


def test_the_example_fires_on_the_real_runtime(example, urtrace, c_program, tmp_path):
    source = tmp_path / "copy.c"
    source.write_text(f"""#include "{ROOT}/tests/programs/ur/harness.h"
        CASE(copy) {{
          static char from[1 << 21], to[1 << 21];
          ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
          urEnqueueUSMMemcpy(q, true, to, from, sizeof to, NO_DEPS, NULL);
          end_queue(q);
        }}""")
    outcome = urtrace("run", "--", c_program(source), "copy", "ok", **cpu_device(prefix_of(NEWEST)))
    assert outcome.rules == ["large-blocking-copy"]
    assert "large-blocking-copy" in urtrace("rules").stdout
    assert "Good:" in urtrace("explain", "large-blocking-copy").stdout


def test_an_entry_point_brings_a_rule(urtrace, tmp_path):
    (tmp_path / "theirs.py").write_text(RAISING.format(id="their-rule"))
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[urtrace.rules]\ntheirs = theirs:rule\n")
    assert "their-rule" in urtrace("rules", PYTHONPATH=tmp_path).stdout


def test_a_rule_that_raises_is_named_and_stops_no_other(urtrace, client, tmp_path):
    (tmp_path / "mine.py").write_text(RAISING.format(id="my-rule"))
    (tmp_path / "urtrace.yaml").write_text("rule_files: [mine.py]")
    assert urtrace("run", "--", client).status == 24
    outcome = urtrace("run", "--", client, "leak")
    (gap,) = outcome.report["gaps"]
    assert re.search(r"the rule my-rule stopped at call 1: ValueError.* at .*mine.py:6$", gap)
    assert outcome.rules == ["usm-leak"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("", "defines no rule"),
        (RAISING.format(id="usm-leak"), "which is taken"),
        (RAISING.format(id="My Rule"), "needs an id"),
    ],
)
def test_bad_rule_file(urtrace, tmp_path, content, cause):
    (tmp_path / "mine.py").write_text(content)
    (tmp_path / "urtrace.yaml").write_text("rule_files: [mine.py]")
    outcome = urtrace("rules")
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1)
    assert cause in outcome.stderr
    assert "mine.py" in outcome.stderr
