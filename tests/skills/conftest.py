import shutil
import sys
import zipfile

import pytest

import acb
from tests.helpers import process


def install(folder, settings):
    for path in acb.write_skills(folder / "zips", settings):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder / "skills")
    return folder / "skills"


@pytest.fixture(scope="session")
def packed_once(tmp_path_factory):
    return install(tmp_path_factory.mktemp("packed"), acb.Settings())


@pytest.fixture
def skills(packed_once, tmp_path):
    """The Skills as a phone has them: unpacked from their zips."""
    return shutil.copytree(packed_once, tmp_path / "skills")


@pytest.fixture
def gauge(skills, tmp_path):
    script = skills / "conversation_handoff/scripts/context_gauge.py"
    return lambda *arguments, **options: process(
        sys.executable, "-S", script, *arguments, cwd=tmp_path, **options
    )


@pytest.fixture
def prune(skills):
    script = skills / "android_ui_automation/scripts/ui_prune.py"
    return lambda *arguments, **options: process(
        sys.executable, "-S", script, *arguments, **options
    )
