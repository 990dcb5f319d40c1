"""Each way in which the settings cell can fail, in a real kernel."""

from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from tests.helpers import chat
from tests.notebook.running import code_cells

pytestmark = pytest.mark.slow
GOOD = code_cells("00")[0]
LATER = [
    "nb.say(answer.sentence)",
    "answer",
    'acb.write_report(account, "report")',
]
# The cell as edited, and a part of its error.
FAILURES = [
    (GOOD.replace("Notebook(\n", 'Notebook("gone.zip",\n'), "gone.zip does not exist"),
    (GOOD.replace("Notebook(\n", 'Notebook("C:\\Users\\me",\n'), "SyntaxError"),
    (GOOD.replace("Notebook(\n", "Notebook(mine.zip,\n"), "NameError"),
    (GOOD.replace("Notebook(\n", "Notebok(\n"), "Notebok"),
    (GOOD.replace("\nkeep", "\n  keep"), "IndentationError"),
    (GOOD.replace("saved.since", '"someday"'), "someday"),
    (GOOD.replace("saved.since", '"2030-01-01"'), "No requests in those dates"),
    (GOOD.replace("import acb\n", "import abc_kit\n"), "ModuleNotFoundError"),
    (GOOD.replace("keep = False", "keep = true"), "NameError"),
    (f"import signal\nsignal.raise_signal(signal.SIGINT)\n{GOOD}", "KeyboardInterrupt"),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a cell, and return its error, if any."""
    for name in "IPYTHONDIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)
    kernel, client = start_new_kernel(startup_timeout=240)

    def run(source, cell_id=None):
        request = client.session.msg(
            "execute_request", {"code": source, "silent": False, "stop_on_error": False}
        )
        request["metadata"] = {"cellId": cell_id}
        client.shell_channel.send(request)
        message = client.get_shell_msg(timeout=240)
        while (
            message["parent_header"]["msg_id"] != request["msg_id"]
        ):  # a late answer to the greeting
            message = client.get_shell_msg(timeout=240)
        reply = message["content"]
        return "" if reply["status"] == "ok" else reply["evalue"] or reply["ename"]

    yield run
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_no_later_cell_runs_until_the_settings_cell_does(run, tmp_path):
    for source, cause in FAILURES:
        assert run(GOOD, "settings") == run("answer = acb.check(account)") == run(LATER[0]) == ""
        assert run(source, "settings")
        # Looking for the mistake is allowed, and mends nothing.
        assert run("print(acb.SAMPLE, saved_settings())") == ""
        for cell in LATER:
            assert "the settings cell at the top failed" in (error := run(cell)) and cause in error
    assert not Path("report").exists()

    assert run(GOOD) == ""
    assert run("1 / 0")
    assert run(LATER[0]) == ""  # another cell's error stops nothing
    (tmp_path / "acb.toml").write_text("big_loss = 7", encoding="utf-8")
    assert run(code_cells("00", "zh")[0])
    assert "设置单元格出错了" in (error := run(LATER[0])) and "big_loss" in error
