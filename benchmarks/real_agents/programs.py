"""The pinned agents: where each comes from, how to point it at the stand-in, and how to give it one
turn."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.real_agents.protocols import Json

ADDRESS, PROJECT = "@ADDRESS@", "@PROJECT@"  # filled in for each job
KEY = "dummy"
SESSION = "11111111-1111-4111-8111-111111111111"
SONNET = "anthropic/claude-sonnet-5-5"


class Program(NamedTuple):
    name: str
    source: str  # acb's name for the agent
    package: str
    version: str
    executable: str  # under node_modules
    logs: str  # under HOME
    turn: str  # its arguments, before the message
    opening: str  # more arguments, for a first turn
    resuming: str  # and for a later one
    shell_tool: tuple[str, str]  # the tool's name, and its argument
    environment: dict[str, str] = {}
    files: dict[str, Json] = {}  # under HOME
    node: tuple[int, ...] = ()  # the oldest Node.js that runs it, if it is a script
    unlogged: tuple[str, ...] = ()  # the purposes of calls that it makes, and writes no usage for
    sums_summaries: bool = False  # it may make one summary with two calls, and logs their sum

    def modules(self, downloads: Path) -> Path:
        return downloads / f"{self.source}-{self.version}" / "node_modules"

    def install(self, downloads: Path) -> None:
        """Download it, unless this version is there already."""
        if not (self.modules(downloads) / self.executable).exists():
            npm = [
                "npm",
                "install",
                "--ignore-scripts",
                "--no-audit",
                "--no-fund",
                "--loglevel=error",
            ]
            subprocess.run(
                [
                    *npm,
                    "--prefix",
                    self.modules(downloads).parent,
                    f"{self.package}@{self.version}",
                ],
                check=True,
            )


CLAUDE_CODE = Program(
    "claude-code",
    "claude_code",
    "@anthropic-ai/claude-code-linux-x64",
    "2.1.358",
    "@anthropic-ai/claude-code-linux-x64/claude",
    logs=".claude",
    turn="--allowedTools Bash -p",
    opening=f"--session-id {SESSION}",
    resuming=f"--resume {SESSION}",
    shell_tool=("Bash", "command"),
    environment={
        "ANTHROPIC_BASE_URL": ADDRESS,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    },
    files={
        ".claude.json": {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY]},
            "projects": {PROJECT: {"hasTrustDialogAccepted": True}},
        }
    },
)
# From before autoCompactWindow, so acb advises a variable.
OLD_CLAUDE_CODE = CLAUDE_CODE._replace(
    name="claude-code-old",
    package="@anthropic-ai/claude-code",
    version="2.1.87",
    executable=".bin/claude",
    node=(18,),
)
CODEX = Program(
    "codex",
    "codex",
    "@openai/codex",
    "0.177.3",
    "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex",
    logs=".codex",
    turn="exec --skip-git-repo-check -s danger-full-access",
    opening="",
    resuming="resume --last",
    shell_tool=("exec_command", "cmd"),
    files={
        ".codex/config.toml": {
            "model_provider": "bench",
            "model_providers": {
                "bench": {"name": "bench", "base_url": f"{ADDRESS}/v1", "wire_api": "responses"}
            },
            "projects": {PROJECT: {"trust_level": "trusted"}},
        }
    },
)
OPENCODE = Program(
    "opencode",
    "opencode",
    "opencode-linux-x64",
    "1.19.6",
    "opencode-linux-x64/bin/opencode",
    logs=".local/share/opencode",
    turn=f"run --model {SONNET}",
    opening="",
    resuming="--continue",
    shell_tool=("bash", "command"),
    environment={
        "ANTHROPIC_BASE_URL": f"{ADDRESS}/v1",
        "ANTHROPIC_API_KEY": KEY,
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    },
    unlogged=("other",),  # the call that names the chat
)
# Its GPT models have an input limit of their own, which decides when it summarises.
OPENCODE_GPT = OPENCODE._replace(
    name="opencode-gpt",
    turn="run --model openai/gpt-5.5",
    environment=OPENCODE.environment | {"OPENAI_BASE_URL": f"{ADDRESS}/v1", "OPENAI_API_KEY": KEY},
)
OPENCODE_2 = OPENCODE._replace(
    name="opencode-2",
    package="@opencode/cli-linux-x64",
    version="2.2.5",
    executable="@opencode/cli-linux-x64/bin/opencode",
    turn=f"run --standalone --auto --model {SONNET}",
    shell_tool=("shell", "command"),
    # It ignores ANTHROPIC_BASE_URL. A file of its own leaves the usual one free for acb's setting.
    files={
        "shop/opencode.json": {"provider": {"anthropic": {"options": {"baseURL": f"{ADDRESS}/v1"}}}}
    },
)
PI = Program(
    "pi",
    "pi",
    "@earendil-works/pi-coding-agent",
    "1.10.0",
    ".bin/pi",
    logs=".pi/agent",
    turn=f"--model {SONNET} --print",
    opening="",
    resuming="--continue",
    shell_tool=("bash", "command"),
    environment={"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1"},
    files={".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": ADDRESS}}}},
    node=(22, 19),
    sums_summaries=True,
)
GEMINI = Program(
    "gemini",
    "gemini",
    "@google/gemini-cli",
    "0.72.0",
    ".bin/gemini",
    logs=".gemini",
    turn="--model gemini-2.5-pro --yolo",
    opening="--prompt",
    resuming="--resume latest --prompt",
    shell_tool=("run_shell_command", "command"),
    environment={
        "GOOGLE_GEMINI_BASE_URL": ADDRESS,
        "GEMINI_API_KEY": KEY,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    },
    files={
        ".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
    },
    node=(20,),
    unlogged=("summary",),
)
KIMI = Program(
    "kimi",
    "kimi",
    "@moonshot-ai/kimi-code",
    "2.1.0",
    ".bin/kimi",
    logs=".kimi-code",
    turn="",
    opening="--prompt",
    resuming="--continue --prompt",
    shell_tool=("Bash", "command"),
    environment={"KIMI_DISABLE_TELEMETRY": "1", "KIMI_CODE_NO_AUTO_UPDATE": "1"},
    files={
        ".kimi-code/config.toml": {
            "default_model": "kimi-k2.5",
            "providers": {"bench": {"type": "anthropic", "base_url": ADDRESS, "api_key": KEY}},
            "models": {
                "kimi-k2.5": {
                    "provider": "bench",
                    "model": "kimi-k2.5",
                    "max_context_size": 262_144,
                }
            },
        }
    },
    node=(22, 19),
)
PROGRAMS = (
    CLAUDE_CODE,
    OLD_CLAUDE_CODE,
    CODEX,
    OPENCODE,
    OPENCODE_GPT,
    OPENCODE_2,
    PI,
    GEMINI,
    KIMI,
)
