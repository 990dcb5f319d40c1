"""What holds for the tests and for the docstrings' examples alike."""

import time

import matplotlib
import pandas as pd
import pytest
from hypothesis import settings

import acb

matplotlib.use("agg")
# The same examples on every run, and no clock: a failure is then the code's.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_user_data(tmp_path_factory):
    """Tests never see the user's history, settings, terminal or time zone."""
    with pytest.MonkeyPatch.context() as patch:
        for name in "ACB_DATA", "OPERIT_BACKUP_DIR", "COLUMNS":
            patch.delenv(name, raising=False)
        patch.setenv("ACB_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("TZ", "UTC")
        getattr(time, "tzset", lambda: None)()
        yield


@pytest.fixture(autouse=True)
def own_home(no_user_data, tmp_path, monkeypatch):
    monkeypatch.setenv("ACB_HOME", str(tmp_path))
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def sample(no_user_data):
    return acb.load(acb.SAMPLE)


@pytest.fixture(autouse=True)
def examples_in_docstrings(request, doctest_namespace):
    """They may use `acb`, `pd` and the sample as `account`, and write to the current folder."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        doctest_namespace.update(acb=acb, pd=pd, account=request.getfixturevalue("sample"))
