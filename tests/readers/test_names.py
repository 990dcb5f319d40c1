"""The names of projects, and of models without what is private."""

import pytest

from acb.privacy import public_name
from acb.readers.to_account.projects import project_names


def test_subfolders_and_worktrees_belong_to_their_project():
    shop = [
        *(
            "/home/me/code/shop",
            "/home/me/code/shop/web/src",
            "/home/me/code/shop/.claude/worktrees/fix",
        ),
        *(
            "/home/me/code/shop.worktrees/a",
            "/home/me/.codex/worktrees/9f3c/shop",
            "C:\\Users\\me\\shop\\.worktrees\\b",
        ),
    ]
    others = {"/home/me": "~", "/home/me/code": "code", "/home/me/code/blog": "blog", "/": "/"}
    assert project_names([*shop, *others]) == dict.fromkeys(shop, "shop") | others


@pytest.mark.parametrize(
    ("logged", "public"),
    [
        ("/home/me/my models/q.gguf", "q.gguf"),
        ("C:\\Users\\me\\q.gguf", "q.gguf"),
        ("\\\\nas\\me\\q", "q"),
        ("~/me/qwen/", "qwen"),
        ("../client/q", "q"),
        ("client/models/q.gguf", "q.gguf"),
        ("file:///home/me/q", "q"),
        ("openai//home/me/qwen", "openai/qwen"),
        ("https://me.example/v1/qwen", "qwen"),
        ("/home/me/a -> /home/me/b", "a -> b"),
        (
            "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc",
            "application-inference-profile/abc",
        ),
        (
            "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-x",
            "eu.anthropic.claude-x",
        ),
        ("projects/123456/locations/us/publishers/anthropic/models/claude-x", "claude-x"),
        ("ft:gpt-4o:my-firm:secret:id", "ft:gpt-4o"),
    ],
)
def test_what_is_private_goes(logged, public):
    assert public_name(logged) == public == public_name(public)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "deepinfra/deepseek-ai/DeepSeek-V3",
            "claude-x@20250929",
        ),
        *(
            "accounts/fireworks/models/kimi-k2",
            "qwen3:8b",
            "tools: -y, +z, ~w",
            "openai/a -> openai/b",
        ),
    ],
)
def test_what_prices_need_stays(name):
    assert public_name(name) == name
