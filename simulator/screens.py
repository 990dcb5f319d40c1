"""Invented screens, as uiautomator would dump them."""

from xml.sax.saxutils import quoteattr

Box = tuple[int, int, int, int]
FLAGS = (
    "checkable checked clickable enabled focusable focused scrollable long-clickable password "
    "selected"
)


def node(
    kind: str,
    box: Box,
    *children: str,
    text: str = "",
    name: str = "",
    about: str = "",
    on: str = "",
) -> str:
    package = "androidx.recyclerview.widget" if kind == "RecyclerView" else "android.widget"
    values = {
        "index": "0",
        "text": text,
        "resource-id": name and f"org.example.demo:id/{name}",
        "class": f"{package}.{kind}",
    }
    values |= {"package": "org.example.demo", "content-desc": about}
    values |= {flag: str(flag in ["enabled", *on.split()]).lower() for flag in FLAGS.split()}
    values["bounds"] = "[{},{}][{},{}]".format(*box)
    attributes = " ".join(f"{key}={quoteattr(value)}" for key, value in values.items())
    return (
        f"<node {attributes}>{''.join(children)}</node>" if children else f"<node {attributes} />"
    )


def wrapped(box: Box, *children: str, depth: int = 2) -> str:
    """Layouts that show nothing themselves, as real apps have many of."""
    return (
        node("FrameLayout", box, *children)
        if depth == 1
        else node("LinearLayout", box, wrapped(box, *children, depth=depth - 1))
    )


def screen(title: str, rows: list[str], tabs: tuple[str, ...] = ()) -> str:
    back = node("ImageButton", (20, 90, 200, 200), about="返回", on="clickable")
    bar = wrapped(
        (0, 80, 1080, 210), back, node("TextView", (220, 110, 800, 190), text=title, name="title")
    )
    content = node("RecyclerView", (0, 220, 1080, 2240), *rows, name="list", on="scrollable")
    buttons = [
        node(
            "FrameLayout",
            box,
            wrapped(box, node("ImageView", box), node("TextView", box, text=tab), depth=1),
            on="clickable",
        )
        for number, tab in enumerate(tabs)
        for box in [(270 * number, 2250, 270 * number + 270, 2400)]
    ]
    whole = wrapped(
        (0, 0, 1080, 2400),
        bar,
        content,
        *buttons,
        node("View", (0, 0, 0, 0), on="clickable"),
        depth=5,
    )
    return (
        "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy "
        f'rotation="0">{whole}</hierarchy>\n'
    )


def row(
    number: int, title: str, detail: str, control: str = "", text: str = "", on: str = "clickable"
) -> str:
    top = 230 + 215 * number
    lines = (
        node("TextView", (220, top + 20, 780, top + 90), text=title, name="name"),
        node("TextView", (220, top + 100, 780, top + 170), text=detail, name="detail"),
    )
    parts = [
        wrapped(
            (20, top, 200, top + 190),
            node("ImageView", (20, top, 200, top + 190), name="icon"),
            depth=1,
        ),
        wrapped((220, top, 780, top + 190), *lines, depth=4),
    ]
    parts += (
        [node(control, (800, top + 50, 1050, top + 150), text=text, name="action", on=on)]
        if control
        else []
    )
    return node("LinearLayout", (10, top, 1070, top + 200), *parts, on="clickable")


def screens() -> dict[str, str]:
    goods = [
        "保温杯 500ml",
        "折叠雨伞",
        "帆布双肩包",
        "机械键盘 87 键",
        "护眼台灯",
        "速干毛巾",
        "登山杖一对",
        "手冲咖啡壶",
        "笔记本 A5",
    ]
    switches = ["Messages", "Calendar", "Weather", "Downloads", "System updates", "Reminders"]
    notes = ["周末去哪儿", "会议纪要", "购物清单", "读书摘录", "装修预算"]
    songs = ["Morning Ferry", "Paper Kites", "Slow Rain", "Last Tram Home"]
    login = [
        node(
            "EditText",
            (60, 400, 1020, 540),
            text="demo@example.org",
            name="account",
            on="clickable focused",
        ),
        node(
            "EditText",
            (60, 580, 1020, 720),
            text="not-a-real-password",
            name="password",
            on="clickable password",
        ),
        node("CheckBox", (60, 760, 600, 860), text="记住我", on="clickable checkable checked"),
        node("Button", (60, 900, 1020, 1040), text="登录", on="clickable"),
    ]
    return {
        "shop": screen(
            "今日推荐",
            [
                row(n, name, f"¥{29 + 17 * n}.90", "Button", "加入购物车")
                for n, name in enumerate(goods)
            ],
            ("首页", "分类", "购物车", "我的"),
        ),
        "settings": screen(
            "Notifications",
            [
                row(
                    n,
                    name,
                    "Sound and banner",
                    "Switch",
                    on="clickable checkable" + " checked" * (n % 2),
                )
                for n, name in enumerate(switches)
            ],
        ),
        "notes": screen(
            "备忘录",
            [row(n, name, f"{n + 2} 条内容") for n, name in enumerate(notes)],
            ("全部", "待办"),
        ),
        "music": screen(
            "Playlist",
            [row(n, name, f"Track {n + 1}", "Button", "Play") for n, name in enumerate(songs)],
        ),
        "login": screen("登录", login),
    }
