"""Imports run one way."""

import ast

from tests.conftest import ROOT

LAYERS = [
    "units privacy words places text period folder providers agents settings_file settings account packing",
    "prefix readers diagnosis stats lab answer report plots export notebook cli api",
]
ORDER = " ".join(LAYERS).split()


def imports(file):
    """Those that run, at the top or in a function. A name that only annotations need is no dependency."""
    tree = ast.parse(file.read_text(encoding="utf-8"))
    guarded = (node for node in ast.walk(tree) if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test))
    for_types = {inner for node in guarded for inner in ast.walk(node)}
    for node in set(ast.walk(tree)) - for_types:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def sources():
    for file in sorted((ROOT / "acb").rglob("*.py")):
        if (layer := file.relative_to(ROOT / "acb").parts[0].removesuffix(".py")) != "__init__":
            yield file, layer


def test_no_layer_imports_a_later_one():
    upward = [
        (file.name, name)
        for file, layer in sources()
        for name in imports(file)
        if name.startswith("acb.") and ORDER.index(name.split(".")[1]) > ORDER.index(layer)
    ]
    assert upward == []


def test_nothing_before_the_plots_draws():
    drawing = {layer for file, layer in sources() for name in imports(file) if name.startswith("matplotlib")}
    assert "plots" in drawing and min(map(ORDER.index, drawing)) == ORDER.index("plots")


def test_the_skills_import_nothing_of_acb():
    scripts = list(ROOT.glob("skills/*/scripts/**/*.py"))
    assert scripts and [name for file in scripts for name in imports(file) if name.split(".")[0] == "acb"] == []
