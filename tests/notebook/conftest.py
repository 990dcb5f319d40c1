import pytest


@pytest.fixture(autouse=True)
def beside_the_notebooks(tmp_path, monkeypatch):
    (tmp_path / "my_notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "my_notebooks")
