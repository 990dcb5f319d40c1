"""Why is my cache hit rate low, and how do I spend less? This installs the acb that the Skill
carries, and asks it."""

import argparse
import base64
import hashlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NoReturn

SKILL = Path(__file__).resolve().parents[1]
ENVIRONMENT = (
    Path.home() / ".local/share/agent-cache-boost/venv"
)  # shared storage cannot run programs
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
READY = ENVIRONMENT / "ready"  # written last, with the digest of the wheel that was installed
OWN_FOLDER = Path(
    "/sdcard/Download/Operit/cache_check"
)  # where a phone's editor and browser can reach
DOWNLOAD_MB, DISK_MB = 70, 400
COLUMNS = min(shutil.get_terminal_size((40, 24)).columns, 110)
REFUSED = 3  # acb's status when it has said what is wrong with the input
LONGEST_DETAIL = 300
CLOSED_PIPE = 141
PNG, LARGEST_CARD = b"\x89PNG\r\n\x1a\n", 64 << 20
SIGNS = {  # what venv or pip printed, most telling first
    "full": r"No space left|Errno 28|Disk quota",
    "no_venv": r"ensurepip|No module named .?(venv|pip)\b",
    "offline": (
        r"Retrying \(|Max retries|Connection\w*Error|ProxyError|SSLError|timed "
        r"out|incomplete-download"
    ),
    "not_offered": r"No matching distribution|HTTP error \d",
}
WORDS = {
    "not_set_up": (
        f"Not set up yet: it takes a download of about {DOWNLOAD_MB} MB, so ask the user, then "
        "run this with --setup.",
        f"尚未安装：需要下载约 {DOWNLOAD_MB} MB，请先征得用户同意，再加 --setup 运行。",
    ),
    "outdated": (
        "The Skill was upgraded: run this with --setup again, which downloads little or nothing.",
        "技能已升级：请再加 --setup 运行一次，几乎不需要下载。",
    ),
    "no_wheel": (
        "This copy of the Skill carries no acb: install it with install.py, or from the zip that "
        "acb skills writes.",
        "这份技能里没有 acb：请用 install.py 安装，或导入 acb skills 生成的 zip。",
    ),
    "no_venv": (
        "Python's venv or pip is missing: add both under Environment Setup > Python Environment "
        "in Operit's terminal "
        "(or apt-get install -y python3-venv), then run --setup again.",
        "缺少 Python 的 venv 或 pip：请在 Operit 终端的 环境配置 > Python 环境 里装上“虚拟环境”和 "
        "Pip"
        "（或运行 apt-get install -y python3-venv），再重新运行 --setup。",
    ),
    "offline": (
        "The package source cannot be reached: check the network, or pick another pip source "
        "under Settings > "
        "Software Source Management in Operit's terminal, then run --setup again.",
        "连不上软件源：请检查网络，或在 Operit 终端的 设置 > 软件源管理 里换一个 pip 源，"
        "再重新运行 --setup。",
    ),
    "not_offered": (
        "pip got no copy of {}: check the network, or pick another pip source under Settings > "
        "Software Source Management in Operit's terminal, then run --setup again.",
        "pip 没能取得 {}：请检查网络，或在 Operit 终端的 设置 > 软件源管理 里换一个 pip 源，"
        "再重新运行 --setup。",
    ),
    "full": (
        f"The disk is full: free {DISK_MB} MB on the phone, then run --setup again.",
        f"存储空间不足：请在手机上腾出 {DISK_MB} MB，再重新运行 --setup。",
    ),
    "setup_failed": (
        "Set-up failed ({}): run --setup again.",
        "安装失败（{}）：请重新运行 --setup。",
    ),
    "crashed": (
        "acb stopped unexpectedly ({}): run --setup to mend the installation, and report it if it "
        "happens again.",
        "acb 意外退出（{}）：请运行 --setup 修复安装；如果再次出现，请向我们反馈。",
    ),
    "interrupted": (
        "Interrupted: run the same command again, with a longer timeout.",
        "运行被中断：请加大超时时间，重新运行同一条命令。",
    ),
    "no_card": (
        "This picture holds no character card: export the card as JSON or as a Tavern PNG, or "
        "paste its text.",
        "这张图片里没有角色卡数据：请把角色卡导出为 JSON 或酒馆 PNG，或者直接粘贴文字。",
    ),
    "arguments": (
        "Wrong arguments ({}): see --help.",
        "命令的参数不对（{}）：加 --help 可查看用法。",
    ),
    "installing": ("Installing; this takes a few minutes.", "正在安装，需要几分钟。"),
    "ready": ("Set up: now run this without --setup.", "安装完成：现在去掉 --setup 再运行。"),
}


class Stop(Exception):
    """A key of WORDS, and the values for it."""


def say(lang: str, key: str, *values: object) -> None:
    """Print a sentence, broken between words or Chinese characters to fit the terminal."""
    lines, used = [""], 0
    for word in re.findall(
        r"(?:[!-~]+|\S)[，。：；）”]*\s*", WORDS[key][lang == "zh"].format(*values)
    ):
        width = sum(
            2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in word
        )
        if used and used + width > COLUMNS:
            lines, used = [*lines, ""], 0
        lines[-1], used = lines[-1] + word, used + width
    print("\n".join(map(str.rstrip, lines)), flush=True)


def run(python: Path | str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Run a module with no input, so that nothing can prompt, and apart from the user's own Python
    packages."""
    line = [str(part) for part in (python, "-I", "-X", "utf8", "-m", *arguments)]
    # A pip that is stopped leaves its downloads behind, so they go where the next set-up clears
    # them.
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    variables |= {"TMPDIR": str(ENVIRONMENT)} if arguments[0] == "pip" else {}
    with subprocess.Popen(
        line, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, encoding="utf-8", env=variables
    ) as child:
        try:
            printed = child.communicate()
        except KeyboardInterrupt:
            child.terminate()  # not a kill: acb deletes its copy of the database on the way out
            child.wait()
            raise
    return subprocess.CompletedProcess(line, child.returncode, *printed)


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    lines = (done.stderr.strip() or done.stdout.strip() or f"status {done.returncode}").splitlines()
    return lines[-1][:LONGEST_DETAIL]


def must(done: subprocess.CompletedProcess[str]) -> None:
    """Stop, with the cause, if this step of the set-up failed."""
    if done.returncode:
        printed = done.stdout + done.stderr
        cause = next(
            (cause for cause, sign in SIGNS.items() if re.search(sign, printed)), "setup_failed"
        )
        wanted = re.search(r"No matching distribution found for (\S+)", printed)
        raise Stop(cause, wanted[1] if wanted else last_words(done))


def ask_acb(**question: object) -> subprocess.CompletedProcess[str]:
    return run(
        PYTHON, "acb.present.export.cache_check", json.dumps({"columns": COLUMNS} | question)
    )


def try_on_sample() -> subprocess.CompletedProcess[str]:
    """This also compiles what acb imports and lists the fonts, so the first real answer is
    quick."""
    with tempfile.TemporaryDirectory() as scratch:
        return ask_acb(sample=True, out=scratch)


def carried_wheel() -> tuple[Path, str]:
    if not (wheels := sorted(SKILL.glob("agent_cache_boost-*.whl"))):
        raise Stop("no_wheel")
    return wheels[-1], hashlib.sha256(wheels[-1].read_bytes()).hexdigest()


def installed_digest() -> str:
    """Blank unless a set-up ran to its end."""
    return READY.read_text(encoding="ascii") if READY.is_file() and PYTHON.exists() else ""


def set_up(lang: str) -> None:
    (wheel, digest), installed = carried_wheel(), installed_digest()
    if installed == digest and not try_on_sample().returncode:
        return
    say(lang, "installing")
    READY.unlink(missing_ok=True)
    pip = "pip", "--no-input", "--disable-pip-version-check"
    if installed and installed != digest:  # an upgrade keeps the libraries
        must(run(PYTHON, *pip, "uninstall", "--yes", "agent-cache-boost"))
    else:  # an interrupted pip can leave half a package that it takes for a whole one
        shutil.rmtree(ENVIRONMENT, ignore_errors=True)
        ENVIRONMENT.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(ENVIRONMENT).free < DISK_MB * 10**6:
            raise Stop("full")
        must(run(sys.executable, "venv", ENVIRONMENT))
    must(run(PYTHON, *pip, "install", "--only-binary", ":all:", "--no-compile", "--no-user", wheel))
    must(try_on_sample())
    READY.write_text(digest, encoding="ascii")


def card_in_picture(picture: bytes) -> bytes:
    """A Tavern PNG carries the card's JSON, in base64, in a text chunk named chara."""
    at = len(PNG)
    while at < len(picture):
        size, kind = int.from_bytes(picture[at : at + 4], "big"), picture[at + 4 : at + 8]
        name, _, text = picture[at + 8 : at + 8 + size].partition(b"\0")
        if kind == b"tEXt" and name.lower() in (b"chara", b"ccv3"):
            with suppress(ValueError):
                return json.dumps(json.loads(base64.b64decode(text)), ensure_ascii=False).encode(
                    "utf-8", "replace"
                )
        at += size + 12  # the size, the kind and a checksum take four bytes each
    raise Stop("no_card")


def card_as_text(given: str, scratch: Path) -> str:
    """What acb can lint: the argument itself, or a file with the card from standard input or from a
    picture."""
    if given == "-":
        content = sys.stdin.buffer.read()
    else:
        try:
            with Path(given).expanduser().open("rb") as file:
                content = file.read(LARGEST_CARD)
        except (
            OSError,
            RuntimeError,
        ):  # pasted text, or a file of which acb will say what is wrong
            return given
        if not content.startswith(PNG):
            return given
    (card := scratch / "card").write_bytes(
        card_in_picture(content) if content.startswith(PNG) else content
    )
    return str(card)


def answer(question: dict[str, object]) -> bool:
    """Whether acb gave one."""
    digest, installed = carried_wheel()[1], installed_digest()
    if installed != digest:
        raise Stop("outdated" if installed else "not_set_up")
    if OWN_FOLDER.parent.is_dir():
        os.environ.setdefault("ACB_HOME", str(OWN_FOLDER))
        question["out"] = question["out"] or str(OWN_FOLDER)
    with tempfile.TemporaryDirectory() as scratch:
        if question["card"] is not None:
            question["card"] = card_as_text(str(question["card"]), Path(scratch))
        done = ask_acb(**question)
    if done.returncode not in (0, REFUSED):
        raise Stop("crashed", last_words(done))
    print(done.stdout, end="")
    return not done.returncode


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Stop("arguments", message)


def parser() -> Parser:
    result = Parser(description=__doc__)
    add = result.add_argument
    add(
        "--setup",
        action="store_true",
        help=f"install acb in a private environment ({DOWNLOAD_MB} MB to download)",
    )
    add(
        "--zip",
        dest="place",
        metavar="PATH",
        help="a backup, a folder or a bare database (default: the freshest)",
    )
    add(
        "--out",
        metavar="DIR",
        help="where the report goes (default: cache_check in Operit's folder)",
    )
    add("--since", metavar="DATE", help="from then on: 2026-12-01, 2026-12 or 7d")
    add(
        "--fix-date",
        metavar="DATE",
        help="the day that you changed a setting: did it work, and what did it save?",
    )
    add(
        "--conversation",
        "--chat",
        metavar="N",
        help="explain one conversation: its number, or a word of its title",
    )
    add(
        "--card",
        "--lint",
        metavar="FILE",
        help="find clocks and ids in a character card: a file, its text, or - for input",
    )
    add("--currency", metavar="USD|CNY", help="the currency of costs")
    add("--tz", dest="zone", metavar="ZONE", help="the phone's time zone, such as UTC+8")
    add("--lang", choices=("en", "zh"), default="en")
    return result


def succeeds() -> bool:
    lang = (
        "zh" if "--lang zh" in " ".join(sys.argv).replace("=", " ") else "en"
    )  # known even if parsing fails
    try:
        options = vars(parser().parse_args())
        if not options.pop("setup"):
            return answer(options)
        set_up(lang)
        say(lang, "ready")
        return True
    except Stop as stop:
        say(lang, *stop.args)
    except KeyboardInterrupt:
        say(lang, "interrupted")
    except OSError as error:
        say(lang, "full" if re.search(SIGNS["full"], str(error)) else "setup_failed", error)
    return False


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        succeeded = succeeds()
        print(
            "[OK]" if succeeded else "[FAILED]", flush=True
        )  # some builds of Operit report status 0 for anything
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return CLOSED_PIPE
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
