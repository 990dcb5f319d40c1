"""What pruning saves on UI dumps, where their bytes go, and what is kept."""

from collections import Counter

import pandas as pd

from acb.screens.dumps import Dump, Dumps, Screens, read_dumps
from acb.screens.yardsticks import attributes, corners, published_rule, targets, text_tree
from acb.skills import DENSE, estimate_tokens

SIZES = ["bytes", "pruned_bytes"]
SAVINGS = ["saving", "published_rule_saving", "token_saving", "saving_on_text_tree"]
AUDIT = ["targets", "targets_lost"]
ATTRIBUTE_KINDS = {
    "text": "text",
    "content-desc": "text",
    "bounds": "bounds",
    "class": "names",
    "package": "names",
    "resource-id": "names",
}


def _saving(smaller: str, larger: str) -> float | None:
    return 1 - len(smaller.encode()) / len(larger.encode()) if larger else None


def _measure(dump: Dump) -> dict[str, float | None]:
    ours = "".join(line + "\n" for line in dump.lines)
    figures = {
        "bytes": len(dump.text.encode()),
        "pruned_bytes": len(ours.encode()),
        "saving": _saving(ours, dump.text),
        "token_saving": 1 - estimate_tokens(ours, DENSE) / estimate_tokens(dump.text),
    }
    if dump.xml is None:  # it is the page text itself
        return figures | {"saving_on_text_tree": figures["saving"]}
    published = published_rule(dump.xml)
    wanted = targets(dump.xml)
    kept = Counter(line.split("|")[3] for line in dump.lines)  # the bounds
    return figures | {
        "published_rule_saving": _saving(published, dump.text) if published else None,
        "saving_on_text_tree": _saving(ours, text_tree(dump.xml)),
        "targets": wanted.total(),
        "targets_lost": (wanted - kept).total(),
    }


def _noting_what_is_left_out(table: pd.DataFrame, dumps: Dumps) -> pd.DataFrame:
    table.attrs["errors"] = {file.name: error.messages for file, error in dumps.errors.items()}
    table.attrs["passed_over"] = [file.name for file in dumps.passed_over]
    return table


def pruning(place: Screens = None) -> pd.DataFrame:
    """What pruning saves on each screen, beside the published rule, and whether it lost a target.

    Parameters
    ----------
    place : path or list of paths, optional
        A dump, or a folder of them. By default, the sample screens.

    Returns
    -------
    DataFrame
        Indexed by `screen`, largest first. The columns are:

        - `bytes`, `pruned_bytes`: the sizes
        - `saving`, `published_rule_saving`: shares of the bytes, from 0 to 1
        - `token_saving`: the share of the estimated tokens
        - `saving_on_text_tree`: the share of the bytes of Operit's page text
        - `targets`, `targets_lost`: the nodes that can be acted on, and how many of them were
          pruned away. Both are missing for page text, which has no XML to audit

        A dump that cannot be read has a row with no figures, and `.attrs["errors"]` says why.
        `.attrs["passed_over"]` names the folder's other files.

    Examples
    --------
    >>> acb.pruning()[["bytes", "saving", "targets_lost"]].head(2).round(3)
              bytes  saving  targets_lost
    screen
    shop      39662   0.967             0
    settings  24087   0.968             0
    """
    dumps = read_dumps(place)
    rows = {dump.file: _measure(dump) for dump in dumps.read}
    rows |= {file: {} for file in dumps.errors}
    stems = Counter(file.stem for file in rows)
    names = [file.stem if stems[file.stem] == 1 else file.name for file in rows]
    table = pd.DataFrame(
        list(rows.values()),
        index=pd.Index(names, name="screen"),
        columns=SIZES + SAVINGS + AUDIT,
        dtype=float,
    )
    for column in SIZES + AUDIT:
        table[column] = table[column].astype("Int64" if table[column].hasnans else "int64")
    table.attrs["units"] = dict.fromkeys(SAVINGS, "share")
    return _noting_what_is_left_out(table, dumps)


def dump_bytes(place: Screens = None) -> pd.DataFrame:
    """Where the bytes of XML dumps go. Page text is not counted.

    Parameters
    ----------
    place : path or list of paths, optional
        A dump, or a folder of them. By default, the sample screens.

    Returns
    -------
    DataFrame
        Indexed by `kind`, largest first, with its `bytes` and their `share` from 0 to 1.
        `.attrs["screens"]` counts the dumps, and the other `.attrs` are as in `pruning`.

    Examples
    --------
    >>> acb.dump_bytes().head(3).round(2)
              bytes  share
    kind
    defaults  60233   0.56
    names     23646   0.22
    flags      9386   0.09
    """
    dumps = read_dumps(place)
    documents = [dump.xml for dump in dumps.read if dump.xml]
    spent: Counter[str] = Counter()
    for xml in documents:
        spent["tags"] += len(xml.encode())  # all that is no attribute
        for name, value in attributes(xml):
            kind = "defaults" if value in ("", "false") else ATTRIBUTE_KINDS.get(name, "flags")
            size = len(f' {name}="{value}"'.encode())
            spent[kind] += size
            spent["tags"] -= size
    sizes = pd.Series(spent, dtype="int64").sort_values(ascending=False)
    table = sizes.rename_axis("kind").to_frame("bytes")
    table["share"] = sizes / sizes.sum()
    table.attrs["screens"] = len(documents)
    return _noting_what_is_left_out(table, dumps)


def anchors(place: Screens = None) -> pd.DataFrame:
    """What the pruner keeps of one dump, or of a folder's largest.

    Parameters
    ----------
    place : path or list of paths, optional
        A dump, or a folder of them. By default, the sample screens.

    Returns
    -------
    DataFrame
        A row for each node that is kept: its `class`, `label`, the pixels `left`, `top`, `right`
        and `bottom`, and `flags`. The `.attrs` are as in `pruning`.

    Examples
    --------
    >>> acb.anchors()[["class", "left", "top", "right", "bottom", "flags"]].head(2)
             class  left  top  right  bottom flags
    0  ImageButton    20   90    200     200     c
    1     TextView   220  110    800     190
    """
    dumps = read_dumps(place)
    rows = []
    for line in dumps.read[0].lines:
        _, kind, label, bounds, flags = line.split("|")
        rows.append((kind, label, *corners(bounds), flags))
    columns = ["class", "label", "left", "top", "right", "bottom", "flags"]
    return _noting_what_is_left_out(pd.DataFrame(rows, columns=columns), dumps)
