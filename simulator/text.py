"""Invented text for the samples, in Chinese and English."""

from random import Random

from acb_gauge.tokens import estimate_tokens

# Title, language, the folder that the chat works in, and the things that it is about.
TOPICS = [
    ("给记账脚本加月度汇总", "zh", "ledger", ("月度汇总", "分类规则", "退款记录", "导出表格")),
    (
        "Tidy the photo folders",
        "en",
        "photos",
        ("duplicate photos", "folder names", "screenshots", "the index"),
    ),
    ("周末徒步路线", "zh", "hiking", ("路线长度", "补给点", "返程班车", "装备清单")),
    ("自动比价并加入购物车", "zh", "shopping", ("商品列表", "优惠券", "购物车", "筛选条件")),
    (
        "Fix the plant-watering timer",
        "en",
        "watering",
        ("the timer", "sensor readings", "the retry loop", "the log"),
    ),
    ("翻译一封邮件", "zh", "mail", ("称呼", "语气", "交货日期", "结尾")),
    ("整理读书笔记", "zh", "notes", ("章节摘要", "标签", "引文出处", "复习卡片")),
    (
        "Convert recipes to metric",
        "en",
        "recipes",
        ("cup measures", "oven settings", "serving sizes", "the layout"),
    ),
    ("做一个背单词网页", "zh", "words", ("复习间隔", "词库导入", "深色模式", "进度条")),
    ("正则表达式怎么写", "zh", "regex", ("分组", "转义", "多行匹配", "测试用例")),
    (
        "Plan a $50 birthday dinner",
        "en",
        "dinner",
        ("the menu", "the shopping list", "the timing", "dessert"),
    ),
    ("批量修改手机通知设置", "zh", "notify", ("通知开关", "免打扰", "应用列表", "锁屏显示")),
    ("清理下载文件夹", "zh", "downloads", ("旧安装包", "重复文件", "归档规则", "剩余空间")),
    (
        "Write a backup script",
        "en",
        "backup",
        ("the file list", "checksums", "old copies", "error handling"),
    ),
    ("分析跑步记录", "zh", "running", ("配速", "周跑量", "心率区间", "趋势图")),
]
SENTENCES = {
    ("user", "zh"): [
        "帮我看看{a}。",
        "{a}还是不对，再查一下。",
        "先处理{a}，{b}以后再说。",
        "把{a}改好，别动{b}。",
    ],
    ("user", "en"): [
        "Please look at {a}. ",
        "Something is off with {a}. ",
        "Do {a} first, and leave {b} for later. ",
    ],
    ("reply", "zh"): [
        "{a}已经处理好了，共改了 {n} 处。",
        "问题出在{a}，和{b}无关。",
        "建议下一步检查{b}。",
        "我没有改动{b}。",
    ],
    ("reply", "en"): [
        "I went through {a} and changed {n} lines. ",
        "The cause was {a}, not {b}. ",
        "Next I would check {b}. ",
    ],
    ("summary", "zh"): [
        "用户要求处理{a}，已完成 {n} 项。",
        "{b}尚未验证，需要保留原有行为。",
        "已排除直接重写{a}的方案。",
    ],
    ("summary", "en"): [
        "The user asked about {a}; {n} items are done. ",
        "Not yet verified: {b}. ",
        "Rewriting {a} was ruled out. ",
    ],
    ("think", ""): [
        "The user cares about {a}, so I should read what is there before changing it. ",
        "If entry {n} is the odd one, then {b} is affected too. ",
        "Wait, that does not explain why the earlier run passed. Let me compare the two again. ",
        "A smaller change is safer here, and I can check it straight away. ",
    ],
    ("file", ""): [
        "def check_{n}(rows):\n    return [row for row in rows if row.size > {n}]\n",
        "item {n}: status ok, size {n} KB, checked\n",
        "# {a}: keep the original order\nlimit = {n}\n",
        "warning: entry {n} was skipped because its name is empty\n",
    ],
}


def write(random: Random, kind: str, lang: str, things: tuple[str, ...], tokens: float) -> str:
    """About `tokens` tokens of one kind of text."""
    choices = SENTENCES.get((kind, lang)) or SENTENCES[kind, ""]
    sentences = []
    size = 0
    while size < tokens:
        a, b = random.sample(things, 2)
        sentence = random.choice(choices).format(a=a, b=b, n=random.randint(2, 99))
        sentences.append(sentence)
        size += estimate_tokens(sentence)
    return "".join(sentences)
