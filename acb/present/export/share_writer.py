"""Write an account as one file of numbers."""

import json
import zipfile
from pathlib import Path

from acb.account import Account
from acb.agents.share import MARK
from acb.answer.share_content import share_content
from acb.diagnosis.frame import Diagnosed
from acb.diagnosis.roles import is_exported
from acb.folder import drafted
from acb.packing import zipped
from acb.readers.finding.recognising import LOGS, OTHER_ARCHIVES, OTHER_WORKBOOKS, TABLES
from acb.readers.share_format import LARGEST_MB, MEMBER, digest
from acb.skills import errors_in
from acb.skills.operit import ZIP_ERRORS
from acb.words import problem

# A file with such a name would be taken for something else.
MISLEADING = (*LOGS, *TABLES, *OTHER_WORKBOOKS, *OTHER_ARCHIVES, ".db")


def _json_in(file: Path) -> bytes:
    """Cut off at the size that no share file exceeds."""
    if not zipfile.is_zipfile(file):
        with file.open("rb") as stored:
            return stored.read(LARGEST_MB << 20)
    with zipfile.ZipFile(file) as archive, archive.open(MEMBER) as member:
        return member.read(LARGEST_MB << 20) if archive.namelist() == [MEMBER] else b""


def _is_as_written(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    try:
        content = json.loads(_json_in(file))
        return bool(MARK in content and content["digest"] == digest(content))
    except (*ZIP_ERRORS, OSError, KeyError, TypeError, ValueError, RecursionError):
        return False


def _was_read(file: Path, account: Account) -> bool:
    """A zip is listed by its members."""
    read = [Path(path).resolve() for path in account.files.path[account.files.passed_over == ""]]
    return any(path.is_relative_to(file.resolve()) for path in read)


def _check_place(given: str | Path, account: Account) -> None:
    file = Path(given).expanduser()
    if file.is_dir() or str(given).endswith(("/", "\\")):
        raise problem(
            "{place} is a folder. Add a name for the file, as in {example}.",
            place=file.absolute(),
            example=file / "numbers.zip",
        )
    is_taken = file.exists() or file.is_symlink()
    if is_taken and _was_read(file, account):
        raise problem("{place} is the history that was read. Choose another name.", place=file)
    if is_taken and not _is_as_written(file):
        raise problem(
            "{place} exists, and is not a file as acb share wrote it, so it is not overwritten. "
            "Move it away, or choose another name.",
            place=file,
        )
    if file.suffix.lower() in MISLEADING:
        raise problem(
            "A share file is a zip or JSON. Name it {zip} or {json}.",
            zip=file.with_suffix(".zip").name,
            json=file.with_suffix(".json").name,
        )


def share(account: Account, file: str | Path) -> Path:
    """Write one file of numbers, from which `acb.load` gives the same answers.

    It holds times, token counts, lengths, public names and your own prices. It holds no text,
    title, project name, path, original id or private name. docs/sharing.md lists all that is in it.

    Parameters
    ----------
    account : Account
        Of one that dates or `where` have narrowed, only that part is written.
    file : str or Path
        It is a zip, or plain JSON if the name ends in `.json`. Only an earlier share file is
        replaced.

    Returns
    -------
    Path
        The file.

    Examples
    --------
    >>> file = acb.share(account, "numbers.zip")
    >>> len(acb.load(file).requests)
    817
    """
    account = Diagnosed.of(account)
    place = Path(file).expanduser()
    with errors_in(account.settings.lang):
        _check_place(file, account)
        if is_exported(account.requests).all():
            raise problem(
                "An export names no conversation, so a share file would show no cause and no plan. "
                "To share its rate and cost, run acb report."
            )
        text = json.dumps(share_content(account), ensure_ascii=False, separators=(",", ":"))
        content = text.encode()
        if len(content) > LARGEST_MB << 20:
            raise problem(
                "This history is over the limit of {limit} MB for a share file. Share it in parts, "
                "with --since and --until.",
                limit=LARGEST_MB,
            )
        is_plain = place.suffix.lower() == ".json"
        with drafted(place.parent) as draft:
            (draft / place.name).write_bytes(content if is_plain else zipped({MEMBER: content}))
    return place
