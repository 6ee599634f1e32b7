"""The manual's links, and the examples and keys in its pages on configuration and reports."""

import re

from runtimes import ROOT

from urtrace.config.log_filter import LogFilter
from urtrace.config.profiles import load_config
from urtrace.config.settings import ConfigFile, DeepChecks, Limits
from urtrace.config.suppression import Suppression

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def test_every_link_leads_somewhere_and_every_page_has_one():
    pages, linked = [ROOT / "README.md", *DOCS.rglob("*.md")], set()
    for page in pages:
        for file, anchor in re.findall(
            r"[^=]\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()
        ):
            linked.add(target := (page.parent / file).resolve() if file else page)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            anchors = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles}
            assert anchor in {"", *anchors}, f"{page.name}: {file}#{anchor}"
    assert linked >= set(pages[1:])


def test_examples_load_and_every_key_is_explained(tmp_path):
    for example in blocks("configuration.md", "yaml"):
        (tmp_path / "urtrace.yaml").write_text(example)
        assert any(load_config(tmp_path / "urtrace.yaml").suppressions.values())
    explained = set(re.findall(r"`(?:limits\.)?(\w+)`", (DOCS / "configuration.md").read_text()))
    shapes = (ConfigFile, DeepChecks, Limits, LogFilter, Suppression)
    assert {key for shape in shapes for key in shape.__struct_fields__} - explained == {"limits"}


def test_every_json_field_is_explained(urtrace, client):
    report = urtrace("run", "--", client, "freed-pointer").report
    (finding,) = report["findings"]
    fields = {*report, *finding, *finding["related"][0], *finding["stack"][0]}
    assert fields <= set(re.findall(r"`(\w+)`", (DOCS / "reports.md").read_text()))
