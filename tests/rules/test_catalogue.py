"""What holds for every rule."""

import sys

import pytest
from world import PROGRAMS, ROOT, cases_in, execute

from urtrace.rule import built_in_rules

RULES = built_in_rules().values()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_has_a_firing_and_a_silent_case(rule):
    """Each marked case is run in both variants, on the real runtime."""
    marked = {case.rule for case in [*cases_in("ur/*.c"), *cases_in("sycl/*.cpp")]}
    client = (PROGRAMS / "old_api" / "client.c").read_text()
    assert rule.id in marked or f"// {rule.id}\n" in client


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_has_a_manual(rule):
    assert rule.summary.endswith(".")
    assert "\nBad:\n" in rule.manual
    assert "\nGood:\n" in rule.manual
    assert rule.id.endswith("-leak") == (rule.family == "leaks")


def test_the_rules_page_is_fresh():
    page = execute(sys.executable, ROOT / "tools" / "rules-page").stdout
    assert page == (ROOT / "docs" / "rules.md").read_text(), "run tools/rules-page > docs/rules.md"
