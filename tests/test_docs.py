"""The manual's examples run, and print what it says."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from nearkin.cli.commands import COMMANDS
from nearkin.options import declared_options, flag

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, command, folder, monkeypatch):
    (folder / "examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("COLUMNS", "100")
    text = page.read_text("utf-8")
    for line, shown in re.findall(r"(?m)^\$ nearkin (.*)\n((?:(?![$`]).*\n)*)", text):
        status, out, _ = command(*shlex.split(line), "--format", "table")
        assert (status, out) == (0, shown)
    code = "\n".join(re.findall(r"(?s)```pycon\n(.*?)```", text))
    example = doctest.DocTestParser().get_doctest(code, {}, page.name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()


def test_the_reference_has_every_option():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    flags = {flag(name) for own in COMMANDS.values() for name in declared_options(own.verb)}
    assert {own for own in flags if f"`{own}" not in reference} == set()
