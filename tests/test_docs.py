"""The manual's examples run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import pcsdk

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md", "docs/labels.md", "docs/names.md"])
def test_commands_run(cli, page):
    Path("orchard").mkdir()
    for name in "photo.jpg", "orchard/1.jpg":
        shutil.copy(pcsdk.SAMPLE, name)
    commands = re.findall(r"(?:^|&& )pcsdk (.*)", "".join(blocks(page, "sh")), re.M)
    assert len(commands) > 1
    for command in commands:
        status, output, errors = cli(*shlex.split(command, comments=True))
        assert status == 0 and output, (command, errors)


@pytest.mark.parametrize("page", ["README.md", "docs/counting.md", "docs/names.md", "docs/training.md"])
def test_python_examples_count_the_apples(page, tmp_path, monkeypatch, capsys):
    if "training" in page:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(page, "python")), {})
    assert 25 <= int(re.search(r"\d+", capsys.readouterr().out)[0]) <= 42


def test_abacus_examples_run(cli, capsys):
    pytest.importorskip("peft")
    commands = "".join(blocks("docs/abacus.md", "sh")).splitlines()
    drawn, counted, asked = (cli(*shlex.split(command)[1:])[1] for command in commands)
    assert "counted 7" in drawn and re.match(r"apples.png: [1-6]\n", counted) and asked.startswith("yes (apples: 7")
    exec("".join(blocks("docs/abacus.md", "python")), {})
    assert capsys.readouterr().out.startswith("7 7\n")


@pytest.mark.parametrize("page", ["README.md", "docs/installing.md"])
def test_the_install_names_the_projects_python(page):
    version = (ROOT / ".python-version").read_text().strip()
    assert f"\npython{version} -m venv " in (ROOT / page).read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (target, anchor)
