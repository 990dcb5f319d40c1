"""Imports run one way, between layers and between files."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.conftest import ROOT

LAYERS = [
    "skills privacy words units places text_files period folder providers agents",
    "settings_file settings account packing list_prices",
    "prefix readers diagnosis stats screens replay answer studies sweeps present notebook cli api",
]
ORDER = " ".join(LAYERS).split()
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in sorted((ROOT / "acb").rglob("*.py"))
    if file != ROOT / "acb" / "__init__.py"
}


def imports(file):
    """Every name that it imports: at the top, in a function, or for annotations alone."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(module):
    names = (name for name in imports(MODULES[module]) if name.startswith("acb."))
    return {name if name in MODULES else name.rpartition(".")[0] for name in names}


def layer(module):
    return module.split(".")[1]


def importers(*packages):
    return {
        module
        for module, file in MODULES.items()
        if any(name.split(".")[0] in packages for name in imports(file))
    }


def test_no_layer_imports_a_later_one():
    upward = [
        (module, name)
        for module in MODULES
        for name in own_imports(module)
        if ORDER.index(layer(name)) > ORDER.index(layer(module))
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    graph = {module: own_imports(module) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_two_files_share_a_name():
    """But for an agent's record and its reader, which are both named for it."""
    by_name = defaultdict(list)
    for module, file in MODULES.items():
        if file.stem != "__init__" and layer(module) not in ("agents", "skills"):
            by_name[file.stem].append(module)
    assert [modules for modules in by_name.values() if len(modules) > 1] == []


@pytest.mark.slow
def test_nothing_before_the_plots_draws():
    assert set(map(layer, importers("matplotlib"))) == {"present", "notebook"}


@pytest.mark.slow
def test_acb_reaches_the_skills_code_through_two_modules():
    """The commands `gauge` and `prune` also start the Skills' own."""
    assert importers("acb_gauge", "acb_prune") == {"acb.skills", "acb.skills.operit", "acb.cli.kit"}


def test_the_skills_import_nothing_of_acb():
    scripts = list(ROOT.glob("skills/*/scripts/**/*.py"))
    names = [name for file in scripts for name in imports(file)]
    assert scripts
    assert [name for name in names if name.split(".")[0] == "acb"] == []
