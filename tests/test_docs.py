import re
import shlex
from pathlib import Path

import pytest

from polydomain_datasets.own import SAMPLE_NAME, sample_csv
from polydomain_pages.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def collect_code_samples(language):
    blocks_by_page = {
        page.name: re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES
    }
    return [pytest.param("\n".join(blocks), id=name) for name, blocks in blocks_by_page.items() if blocks]


@pytest.fixture(autouse=True)
def sample_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(SAMPLE_NAME).write_bytes(sample_csv())


@pytest.mark.parametrize("code", collect_code_samples("python"))
def test_python_samples_run_without_warnings(code, recwarn):
    exec(code, {})
    assert not [warning for warning in recwarn if f"with an {warning.category.__name__}." not in code]


@pytest.mark.parametrize("lines", collect_code_samples("sh"))
def test_shell_samples_run(lines, capsys):
    for program, *arguments in filter(None, map(shlex.split, lines.splitlines())):
        assert program == "polydomain"
        main(arguments)
        assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
