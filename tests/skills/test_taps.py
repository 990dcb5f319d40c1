"""Each path of taps starts at Operit's first menu, in the app's words, and each tool is offered.

The menus and the tools are those of the app's source at 1.12.0, and of its terminal.
"""

import re

import pytest

from acb.agents import agent_of
from acb.replay.remedies import ROWS
from tests.conftest import ROOT
from tools.translations import CATALOGUES, stored, wanted

# A screen, and what can be tapped on it. The Chinese is after the bar.
MENUS = """
Menu|左上角菜单
 Memory Base|记忆库
 Workflow|工作流
 Permissions|权限
  Storage Permission|存储权限
 Packages|包管理
  Skills|技能
  Plugins|插件
   +|+
 Toolbox|工具箱
  Extra Info Injection|额外信息注入
   Persist injected content|注入内容随消息保存
  Log Viewer|日志查看器
   Save logs to file|保存日志到文件
  Command Terminal|命令终端
   Environment Setup|环境配置
    Python Environment|Python 环境
   ⚙|⚙
    Software Source Management|软件源管理
 Settings|设置
  User Profile Settings|用户资料设置
  Model and Parameter Configuration|模型与参数配置
  Token Usage Statistics|Token使用统计
  Context and Summary|上下文与总结
   Keep Image History Turns|历史图片保留回合数
  Data Backup and Recovery|数据备份与恢复
   Database (Auto + Manual Backup)|数据库（自动+手动备份）
    Backup now|立即备份
  Character Card Editor|角色卡编辑
   ⋮ on the card|角色卡右侧的 ⋮
    Export|导出
    Edit|编辑
     Advanced Options|高级选项
      Chat Model Binding|对话模型绑定
"""
# The built-in tools in the model's prompt, and those of the packages that are on by default.
OFFERED = """
use_package sleep list_files read_file read_file_part create_file edit_file delete_file
make_directory find_files grep_code grep_context download_file visit_web query_memory
get_memory_by_title super_admin:terminal super_admin:shell extended_file_tools:open_file
extended_file_tools:share_file workflow:create_workflow workflow:get_all_workflows
"""
NO_TOOLS = "cache_check window_high window_mid"
MANUALS = ["cache_check", "conversation_handoff"]


def known_paths():
    """Each in both languages, the longest first."""
    paths, above = [], []
    for line in MENUS.strip().splitlines():
        depth = len(line) - len(line.lstrip())
        above = [*above[:depth], line.strip().split("|")]
        paths.append([" > ".join(words) for words in zip(*above, strict=True)])
    return sorted(paths[1:], key=lambda path: -len(path[0]))


def paths_in(text, language):
    """The known paths in the text, in English. Any other fails."""
    found = []
    text = " ".join(text.split())
    for path in known_paths():
        found += [path[0]] * text.count(path[language])
        text = text.replace(path[language], "…")
    assert " > " not in text, text
    return found


@pytest.mark.parametrize("name", CATALOGUES)
def test_each_sentence_gives_the_same_whole_paths_in_both_languages(name):
    for entry in wanted(name, stored(name)):
        places = [place for place, _ in entry.locations]
        if any(place.endswith(".py") and "operit2" not in place for place in places):
            assert paths_in(entry.id, 0) == paths_in(entry.string, 1), entry.id


@pytest.mark.parametrize("text", ["Settings > Context and Summary", "Menu > Settings > Cards"])
def test_a_part_of_a_path_or_a_wrong_word_is_noticed(text):
    with pytest.raises(AssertionError):
        paths_in(text, 0)


def test_each_remedy_that_operit_has_says_where_to_tap():
    own = agent_of("operit").remedies
    assert {remedy.name for remedy in ROWS if remedy.anywhere} <= own.keys()
    for setting in own.values():
        assert paths_in(setting.sentence, 0) or "top right of a chat" in setting.sentence


@pytest.mark.parametrize("skill", MANUALS)
def test_a_manual_gives_whole_paths_and_names_only_tools_that_are_offered(skill):
    manual = (ROOT / "skills" / skill / "SKILL.md").read_text(encoding="utf-8")
    prose = re.sub(r"(?m)^ *> ", "", re.sub(r"(?s)```.*?```", "", manual))
    assert paths_in(prose, 1)
    named = set(re.findall(r"`([A-Za-z]+[_:][\w:]+)`", prose)) - set(NO_TOOLS.split())
    assert "super_admin:terminal" in named and named <= set(OFFERED.split())
