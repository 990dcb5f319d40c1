"""Users' copies of each release's notebooks keep running. Their cells come from the git history."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.notebook.running import run_cells

RELEASES = [pin.stem for pin in sorted(Path(__file__).parent.glob("*.txt"))]


def git(*arguments):
    done = shutil.which("git") and subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")
    if not done or done.returncode:
        pytest.skip("the release is not in this checkout's history")
    return done.stdout


def released_notebooks(release):
    """The code cells of each, by its name."""
    for name in git("ls-tree", "--name-only", release, "notebooks/").split():
        if name.endswith(".ipynb"):
            cells = json.loads(git("show", f"{release}:{name}"))["cells"]
            yield name, ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


@pytest.mark.parametrize("release", RELEASES)
def test_its_notebooks_run_and_agree_with_acb(release, tmp_path, monkeypatch):
    (tmp_path / "my_notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "my_notebooks")
    notebooks = dict(released_notebooks(release))
    assert len(notebooks) >= 9
    for name, cells in notebooks.items():
        try:
            run = run_cells(cells)
        except Exception as error:
            error.add_note(f"in {name} of {release}")
            raise
        assert "Operit (simulated)" in run.text, name
        assert "Your cells and acb differ" not in run.text, name
        assert ("acb agrees" in run.text) == any("nb.agrees(" in cell for cell in cells), name
