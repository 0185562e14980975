"""The manual's example of a tool's format, added to a copy of the package as one new file."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import softlabel as sl

PAGE = Path(__file__).resolve().parents[1] / "docs" / "extending.md"
EXPORT = """card_key,seat,round,deck,colour,reply_mood
1,ann,main,A,red,good
1,bo,main,A,red,bad
1,cy,practice,A,red,bad
2,ann,main,B,blue,bad
"""
SCRIPT = """
import json, softlabel as sl
data = sl.read("export.csv")
print(json.dumps([data.ids, data.labels, data.counts.tolist(), data.features]))
"""


def test_a_format_is_one_new_file(tmp_path):
    section = PAGE.read_text("utf-8").partition("## A tool's format")[2]
    package = shutil.copytree(Path(sl.__file__).parent, tmp_path / "softlabel")
    (package / "data/tools/tallybox.py").write_text(re.search(r"(?s)```py\n(.*?)```", section)[1])
    (tmp_path / "export.csv").write_text(EXPORT)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment)
    assert json.loads(printed) == [["1", "2"], ["bad", "good"], [[1, 1], [1, 0]], ["colour"]]
