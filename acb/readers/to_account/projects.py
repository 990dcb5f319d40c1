"""Name each session's project after the folder that it started in."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

# Where agents and their wrappers put a worktree, and which part of that names the project.
WORKTREES = (
    r".*/\.codex/worktrees/[^/]+(/[^/]+)",
    r".*/(?:\.cursor/worktrees|\.claude-worktrees|conductor/workspaces)(/[^/]+)",
    r"(.+?)(?:/\.[\w-]+/|/\.?|[.-])worktrees/",
)
HOME = re.compile(r"(?:/mnt/\w|\w:)?/(?:root|(?:home|Users)/[^/]+)", re.I)
# A session that starts in one of these does not make one project of all that lies below.
SHELVES = re.compile(
    "codes?|desktop|dev|developer|development|documents|downloads|git|github|projects?|repos"
    "|source|src|tmp|work|workspaces?|桌面|文档|项目"
)


def _checkout(folder: str) -> PurePosixPath:
    """The main checkout, for a folder in a worktree. Any other folder is its own."""
    folder = folder.replace("\\", "/")
    for pattern in WORKTREES:
        if found := re.match(pattern, folder):
            return PurePosixPath(found[1])
    return PurePosixPath(folder)


def _is_shelf(folder: PurePosixPath) -> bool:
    is_root = folder.parent == folder or folder.name.endswith(":")
    return is_root or bool(HOME.fullmatch(str(folder)) or SHELVES.fullmatch(folder.name.lower()))


def project_names(folders: Iterable[str]) -> dict[str, str]:
    """A folder belongs to the outermost one above it in which a session also started. No disk is
    looked at."""
    checkouts = {folder: _checkout(folder) for folder in set(folders)}
    projects = {checkout for checkout in checkouts.values() if not _is_shelf(checkout)}
    names = {}
    for folder, checkout in checkouts.items():
        top = next((above for above in reversed(checkout.parents) if above in projects), checkout)
        names[folder] = "~" if HOME.fullmatch(str(top)) else top.name or "/"
    return names
