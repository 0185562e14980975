"""The snippets of the README and the manual, and the examples in docstrings."""

import doctest
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import softlabel as sl

ROOT = Path(__file__).resolve().parents[1]
SOURCE = Path(sl.__file__).parent


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


PAGES = [page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if blocks(page, "python")]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_python_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        if "import torch" in block:
            pytest.importorskip("torch")
        exec(compile(block, page.name, "exec"), names)
    assert names.keys() > {"__builtins__"}


@pytest.mark.skipif(not os.environ.get("CI"), reason="takes minutes; set CI=true to run it")
def test_the_tutorials_commands_run(tmp_path):
    script = "\n".join(blocks(ROOT / "docs" / "tutorial.md", "sh"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment, check=True)
    assert len((tmp_path / "softlabel-demo" / "predictions.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    "module",
    sorted(
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        for path in SOURCE.rglob("*.py")
        if ">>> " in path.read_text("utf-8")
    ),
)
def test_docstring_examples(module):
    if module == "softlabel.torch":
        pytest.importorskip("torch")
    result = doctest.testmod(import_module(module))
    assert result.attempted
    assert not result.failed


def test_the_manual_names_every_method_and_public_name():
    methods, api = ((ROOT / "docs" / name).read_text("utf-8") for name in ("methods.md", "api.md"))
    assert [name for name in sl.methods() if f"`{name}`" not in methods] == []
    assert [name for name in sl.__all__ if f".{name}\n" not in api] == []
