"""What the gauge says, as (English, Chinese)."""

LANGUAGES = ("en", "zh")
WORDS = {
    "continue": ("continue", "继续"),
    "watch": ("watch", "留意"),
    "suggest": ("suggest handoff", "建议交接"),
    "strong": ("strongly recommend", "强烈建议交接"),
    "columns": (
        "verdict|window tok|msgs|think%|tools%|hit|title",
        "结论|窗口 token|消息|思考%|工具%|命中|标题",
    ),
    "source_backup": (
        "Snapshot: {} (a backup, {}; later messages are not in it)",
        "快照时间：{}（备份，{}；之后的消息不在其中）",
    ),
    "source_live": (
        "Snapshot: {} (the app's live database, last written {})",
        "快照时间：{}（应用的实时数据库，最后写入：{}）",
    ),
    "source_database": (
        "Snapshot: {} (a database file, last written {})",
        "快照时间：{}（数据库文件，最后写入：{}）",
    ),
    "source_transcripts": (
        "Snapshot: {} (the agent's logs, last written {})",
        "快照时间：{}（智能体的日志，最后写入：{}）",
    ),
    "packed": (
        "Compressed logs left out: {}. acb check reads them.",
        "有 {} 份压缩日志没有读取，acb check 可以读。",
    ),
    "unread": ("Lines that could not be read: {:,}.", "有 {:,} 行无法读取。"),
    "just_now": ("just now", "刚刚"),
    "minutes": ("{} minutes ago", "{} 分钟前"),
    "hours": ("{} hours ago", "{} 小时前"),
    "days": ("{} days ago", "{} 天前"),
    "future": ("ahead of this clock: check --tz", "晚于当前时间，请检查 --tz"),
    "overall": ("Overall hit rate: {:.1%}.", "总体命中率：{:.1%}。"),
    "overall_main": (
        "Overall hit rate, without subagents: {:.1%}.",
        "总体命中率（不含子智能体）：{:.1%}。",
    ),
    "no_overall": (
        "Overall hit rate: unknown, since no provider reported it.",
        "总体命中率：未知，服务商没有报告。",
    ),
    "low_chats": (
        "Long chats with a low hit rate: {} ({} above, marked !).",
        "命中率偏低的长对话：{} 个（上表有 {} 个，标为 !）。",
    ),
    "no_mend": (
        "A hand-off will not mend a low hit rate. The cache_check Skill finds the cause (on a "
        "computer: acb check).",
        "交接解决不了命中率低的问题。请用 cache_check 技能查找原因（在电脑上：acb check）。",
    ),
    "error": ("Error: {}", "错误：{}"),
    "failed": ("failed: {}", "failed：{}"),
    "total": (
        "{} conversations total, {} flagged for hand-off.",
        "共 {} 个对话，其中 {} 个建议交接。",
    ),
    "score": ("{}: {} points (id {})", "{}：{} 分（id {}）"),
    "window_tokens": ("window of {:,} tokens", "窗口 {:,} token"),
    "think_share": ("thinking is {:.1%} of the stored text", "思考占已存文本的 {:.1%}"),
    "messages": ("{:,} stored messages", "已存 {:,} 条消息"),
    "hit_rate": ("hit rate of {:.1%}", "命中率 {:.1%}"),
    "tool_share": ("{:.1%} of messages use tools", "{:.1%} 的消息用到工具"),
    "fills": (
        "In the window besides the system prompt (estimated tokens): {}",
        "窗口中除系统提示词外还有（估算 token）：{}",
    ),
    "summary": ("summary", "总结"),
    "user": ("user text", "用户输入"),
    "added": ("added by the agent", "智能体附加的内容"),
    "reply": ("replies", "回复"),
    "think": ("thinking", "思考"),
    "tool_call": ("tool calls", "工具调用"),
    "tool_result": ("tool results", "工具结果"),
    "started": ("started: drafting the hand-off", "started：开始起草交接文档"),
    "skipped": (
        "skipped: already within budget (about {:,} of {:,} tokens). --force drafts it anyway.",
        "skipped：仍在预算之内（约 {:,} / {:,} token）。加 --force 可强制起草。",
    ),
    "completed": (
        "completed: {}\nTokens (estimated): {:,} before, {:,} after. Fill in each [[TODO]], then "
        "run --verify on it.",
        "completed：{}\ntoken（估算）：之前 {:,}，之后 {:,}。请补全每个 [[TODO]]，再用 --verify "
        "检查。",
    ),
    "verified": ("OK: the hand-off is complete.", "OK：交接文档完整。"),
    "missing": ("The section '{}' is missing or empty.", "缺少“{}”一节，或该节为空。"),
    "unfilled": ("Line {}: a [[TODO]] is still open.", "第 {} 行：还有未补全的 [[TODO]]。"),
    "secret": ("Line {}: this looks like a key or password.", "第 {} 行：疑似密钥或密码。"),
    "markup": (
        "Line {}: thinking or raw tool output does not belong here.",
        "第 {} 行：不应包含思考或原始工具输出。",
    ),
    "too_long": ("About {:,} tokens, over the budget of {:,}.", "约 {:,} token，超出预算 {:,}。"),
    "handoff": ("Hand-off", "交接"),
    "goal": ("Goal", "目标"),
    "goal_todo": ("the goal as it stands now, in one sentence", "用一句话写出现在的目标"),
    "status": ("Status", "当前状态"),
    "status_todo": ("what is done, including since the snapshot", "已完成什么，包括快照之后的进展"),
    "steps": ("Open steps", "未完成的步骤"),
    "steps_todo": (
        "above are the later requests: keep what is left, in order",
        "上面是用户后来的要求：只留未完成的，按顺序排好",
    ),
    "files": ("Changed files and artifacts", "改动的文件与产物"),
    "files_todo": (
        "add any others, such as those made by commands",
        "补充其余的，例如命令生成的文件",
    ),
    "failures": ("Known failures", "已知的失败"),
    "failures_todo": ("which are still open", "哪些仍未解决"),
    "results": ("Important tool results", "重要的工具结果"),
    "results_todo": ("the conclusions, not the output", "只写结论，不贴输出"),
    "next": ("Next action", "下一步"),
    "next_todo": ("the first thing to do in the new chat", "新对话里要做的第一件事"),
    "decisions": ("Decisions and what was ruled out", "已做的决定与已排除的方案"),
    "decisions_todo": ("each with its reason", "逐条写明原因"),
    "tail": ("Recent tail", "最近的对话"),
    "tail_todo": ("add what was said since the snapshot", "补上快照之后的内容"),
    "left_out": ("({} earlier ones left out)", "（省略了更早的 {} 条）"),
    "unedited": (
        "Drafted from the chat's log, by no model. The open steps are the user's later requests, "
        "and may be done. "
        "Check the files before you rely on it.",
        "本文由对话日志自动整理，未经模型加工。“未完成的步骤”是用户后来提的要求，"
        "有些可能已经做完。请先核对文件再动手。",
    ),
    "ends_only": (
        "\n(The log is very long, and its middle was not read.)\n",
        "\n（日志太长，中间部分没有读取。）\n",
    ),
    "not_logged": ("(The log shows none.)", "（日志里没有。）"),
    "cold_claude_code": (
        "Message held: the cache went cold in this pause of {}, so {:,} tokens would be sent "
        "again, uncached.",
        "消息已暂缓发送：停了 {}，缓存已过期，{:,} token 要全部重新发送、重新计费。",
    ),
    "cold_codex": (
        "Message held: after a pause of {} the cache is probably cold, so up to {:,} tokens would "
        "be sent again, "
        "uncached.",
        "消息已暂缓发送：停了 {}，缓存多半已失效，最多 {:,} token 要重新发送、重新计费。",
    ),
    "go_on": (
        "- To go on here, send it again. It will not be held twice.",
        "- 想在这里继续：再发一次即可，不会再拦。",
    ),
    "start_afresh": (
        "- To start a new chat from a hand-off draft, made at no cost, type {} and send:",
        "- 想换新对话：交接草稿已经写好（不花 token）。输入 {}，再发送：",
    ),
    "first_message": (
        "Read {} and then answer my message in {}",
        "请先读 {} ，再回答我写在 {} 里的消息",
    ),
    "message_kept": (
        "What you typed is in that .txt file, for a week.",
        "你刚才输入的内容就在这个 .txt 文件里，保留一周。",
    ),
    "attach_again": ("Attachments are not kept: add them again.", "附件没有保存，请重新添加。"),
    "long_chat": (
        "This chat has reached {:,} tokens, past your hand-off size of {:,}, and every request "
        "reads them all again. "
        "At the next break in the work, use {} to go on in a new chat.",
        "这个对话已有 {:,} token，超过了交接阈值 {:,}，之后每次请求都要把它们重读一遍。"
        "做完手头这一步，可以用 {} 换到新对话。",
    ),
    "status_line": ("{:,} tokens · {} · {}", "{:,} token · {} · {}"),
    "warm": ("cache goes cold in {}", "缓存 {}后过期"),
    "cold": ("cache cold", "缓存已过期"),
    "no_cache": ("no cache reported", "未报告缓存"),
    "in_days": ("{} days", "{} 天"),
    "in_hours": ("{} h {} min", "{} 小时 {} 分钟"),
    "in_minutes": ("{} min", "{} 分钟"),
    "in_seconds": ("{} s", "{} 秒"),
}


def say(key: str, lang: str, *values: object) -> str:
    return WORDS[key][LANGUAGES.index(lang)].format(*values)


def duration(seconds: float, lang: str) -> str:
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours >= 48:
        return say("in_days", lang, hours // 24)
    if hours:
        return say("in_hours", lang, hours, minutes)
    return say("in_minutes", lang, minutes) if minutes else say("in_seconds", lang, int(seconds))


def verdict_name(verdict: str, lang: str) -> str:
    return say(verdict, lang)
