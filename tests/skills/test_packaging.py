import json
import re
import zipfile

import pytest

import acb
from acb.packing import SKILLS
from acb_gauge.thresholds import Thresholds, read_thresholds
from acb_gauge.tokens import estimate_tokens
from tests.conftest import ROOT
from tests.skills.conftest import install

PREFIX = "com.ai.assistance.operit.data.model."


@pytest.mark.parametrize("name", SKILLS)
def test_front_matter_by_the_loaders_line_rules(skills, name):
    lines = (skills / name / "SKILL.md").read_bytes().decode().split("\n")
    assert lines[0] == "---"
    pairs = dict(map(str.strip, line.split(":", 1)) for line in lines[1 : lines.index("---", 1)])
    assert list(pairs) == ["name", "description"] and pairs["name"] == name
    assert 20 <= estimate_tokens(pairs["description"]) <= 45


def test_running_leaves_no_files_in_a_skill(skills, gauge, prune):
    before = set(skills.rglob("*"))
    assert gauge("--help", env={}).returncode == prune("--help", env={}).returncode == 0
    assert set(skills.rglob("*")) == before


def test_the_block_holds_the_defaults_and_the_zip_is_the_folder(skills):
    source = ROOT / "skills/conversation_handoff"
    assert read_thresholds(source / "SKILL.md") == Thresholds()
    for name in "SKILL.md", "handoff-patrol.json":
        assert (skills / source.name / name).read_text(encoding="utf-8") == (
            source / name
        ).read_text(encoding="utf-8")


def test_each_copy_has_its_compiled_chinese_unchanged_and_no_source_of_it(packed_once):
    plugin = packed_once.parent / "zips/acb_plugin/skills"
    catalogues = [file.relative_to(ROOT / "skills") for file in ROOT.glob("skills/**/zh.mo")]
    assert len(catalogues) == len(SKILLS)
    for name in catalogues:
        assert (packed_once / name).read_bytes() == (ROOT / "skills" / name).read_bytes()
    assert (plugin / "conversation_handoff/scripts/acb_gauge/zh.mo").is_file()
    assert not list(packed_once.parent.rglob("*.po"))
    with zipfile.ZipFile(next(packed_once.glob("cache_check/*.whl"))) as wheel:
        assert {"acb/words/zh.mo", "acb_gauge/zh.mo", "acb_prune/zh.mo"} <= set(wheel.namelist())
        assert not [name for name in wheel.namelist() if name.endswith(".po")]


def walk(workflow, trigger, listed):
    """Run the graph by Operit's rules, and return the files that it writes."""
    nodes, outputs, written = {node["id"]: node for node in workflow["nodes"]}, {trigger: "{}"}, {}

    def value(given):
        assert given["__type"] in (
            f"{PREFIX}ParameterValue.StaticValue",
            f"{PREFIX}ParameterValue.NodeReference",
        )
        return outputs[given["nodeId"]] if "nodeId" in given else given["value"]

    at = trigger
    while edges := [
        e
        for e in workflow["connections"]
        if e["sourceNodeId"] == at and e.get("condition", outputs[at]) == outputs[at]
    ]:
        (edge,) = edges
        node = nodes[at := edge["targetNodeId"]]
        if node["type"] == "extract":
            found = re.search(node["expression"], value(node["source"]))
            outputs[at] = found[node["group"]] if found else node["defaultValue"]
        elif node["type"] == "condition":
            outputs[at] = {
                "GTE": str(int(value(node["left"])) >= int(value(node["right"]))).lower()
            }[node["operator"]]
        else:
            given, outputs[at] = (
                {name: value(part) for name, part in node["actionConfig"].items()},
                listed,
            )
            if node["actionType"] == "write_file":
                written[given["path"]] = given["content"]
            else:
                assert (node["actionType"], given) == (
                    "extended_chat:list_chats",
                    {"sort_by": "updatedAt", "sort_order": "desc", "limit": "1"},
                )
    return written


def test_the_patrol(tmp_path):
    skill = install(tmp_path, acb.Settings(messages_low=60)) / "conversation_handoff"
    workflow = json.loads((skill / "handoff-patrol.json").read_text(encoding="utf-8"))
    assert workflow["id"] == "handoff-patrol" and workflow["enabled"]
    for node in workflow["nodes"]:
        assert (
            node["__type"] == f"{PREFIX}{node['type'].title()}Node"
            and node["name"]
            and set(node["position"]) == {"x", "y"}
        )
        # A node with no edge into it always runs, and several edges are ORed.
        incoming = [edge for edge in workflow["connections"] if edge["targetNodeId"] == node["id"]]
        assert len(incoming) == {"schedule": 0, "manual": 0, "latest_chat": 2}.get(node["id"], 1)
    triggers = {
        node["triggerType"]: node for node in workflow["nodes"] if node["type"] == "trigger"
    }
    assert int(triggers["schedule"]["triggerConfig"]["interval_ms"]) >= 900_000

    def listed(count):
        return json.dumps(
            {"data": {"chats": [{"title": ',"messageCount": 999', "messageCount": count}]}}
        )

    for trigger in triggers["schedule"]["id"], triggers["manual"]["id"]:
        assert walk(workflow, trigger, listed(59)) == walk(workflow, trigger, "no chats") == {}
        (marker,) = walk(workflow, trigger, listed(60))
        assert marker in (skill / "SKILL.md").read_text(encoding="utf-8")
