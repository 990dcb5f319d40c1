"""Run the packed plugin under QuickJS, the app's engine."""

import io
import json
import zipfile
from pathlib import Path

import quickjs

STAND_IN = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def unpacked(toolpkg):
    with zipfile.ZipFile(io.BytesIO(toolpkg)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def prompt(tokens, **more):
    """Four Latin letters are one token to Operit."""
    history = [{"kind": "USER", "content": "word" * tokens}]
    return {"chatId": "c1", "functionType": "CHAT", "preparedHistory": history} | more


class App:
    def __init__(self, toolpkg, **phone):
        self.packed = unpacked(toolpkg)
        self.phone = {"now": 1_800_000_000_000, "lang": "en", "files": {}}
        self.phone |= {name: [] for name in ("called", "broken", "logged", "messages", "configs")}
        self.phone |= phone
        self.restart()

    def restart(self):
        self.engine = quickjs.Context()
        self.engine.eval(f"var phone, outcome, packed = {json.dumps(self.packed)};\n{STAND_IN}")

    def run(self, call):
        self.engine.eval(
            f"phone = {json.dumps(self.phone)}; outcome = null; Promise.resolve({call}).then("
            "(value) => outcome = {value}, (error) => outcome = {error: String(error)})"
        )
        while self.engine.execute_pending_job():
            pass
        self.phone, outcome = json.loads(self.engine.eval("JSON.stringify([phone, outcome])"))
        if "error" in outcome:
            raise RuntimeError(outcome["error"])
        return outcome["value"]

    def hook(self, kind, payload, event="before_send_to_model"):
        return self.run(
            f"hooks.{kind}({json.dumps({'eventName': event, 'eventPayload': payload})})"
        )

    def turn(self, sent, then=None, model="deepseek-chat", provider="DEEPSEEK/mine", minutes=0):
        """A prompt of `sent` tokens goes out, and so many minutes later the next is `then`."""
        assert self.hook("send", prompt(sent)) is None
        now = self.phone["now"]
        self.phone["messages"] += [
            {"timestamp": now},
            {"timestamp": now, "modelName": model, "provider": provider},
        ]
        self.wait(minutes)
        assert self.hook("estimate", prompt(then or sent)) is None
        return self

    def wait(self, minutes):
        self.phone["now"] += minutes * 60_000
        return self

    def submit(self, **more):
        """The line that is shown if the message is held."""
        draft = {"chatId": "c1", "text": "SECRET", "isProcessing": False, "submitSource": "send"}
        result = self.hook("input", draft | more, "submit_requested")
        if result is None:
            return None
        # Any other action, and the keys `text` and `clearInput`, would touch what was typed.
        assert list(result) == ["action", "message"] and result["action"] == "block"
        return result["message"]

    def anchors(self, tree):
        self.phone["page"] = {"packageName": "com.shop", "activityName": "Main", "uiElements": tree}
        return self.run("require(manifest.subpackages[0].entry).get_anchors()").split("\n")
