import os
from pathlib import Path

import pytest

import acb
from benchmarks.real import unpacked

ROOT = Path(__file__).resolve().parents[1]


def pytest_collection_modifyitems(items):
    """Whichever test first needs the public logs pays for unpacking them, so all are slow."""
    for item in items:
        if "data" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ACB_TEST_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the public logs are not here; set ACB_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def faulty(no_user_data):
    return acb.load(acb.FAULTY_SAMPLE)


@pytest.fixture(scope="session")
def real_logs(data):
    """The folder of each public Claude Code and Codex account."""
    with unpacked(data / "accounts") as places:
        yield places
