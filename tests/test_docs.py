import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT, fhadv

from gr_fhadv.cli import command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "sh", "python")], ids=lambda page: page.name)
def test_examples_run(page):
    names = {}
    for language, text in examples(page, "sh", "python", "toml"):
        if file := re.match(r"# (\w+\.\w+)\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(text, names)
        else:
            for line in text.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "fhadv"
                assert fhadv(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_long_examples_parse_and_links_lead_somewhere(page):
    for _, text in examples(page, "console"):
        for line in re.findall(r"^fhadv (.*)", text, re.MULTILINE):
            name, *arguments = shlex.split(line, comments=True)
            assert command.get_command(None, name).make_context(name, arguments).params is not None
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
