"""The ways round the layers in pyproject.toml, which `lint-imports` can't see."""

import ast
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]


def modules_in(folder):
    """The names by which the Python files under a folder could be imported."""
    files = [path.relative_to(CHECKOUT) for path in (CHECKOUT / folder).rglob("*.py")]
    return {folder} | {name for path in files for name in (path.parts[1].removesuffix(".py"), path.stem)}


def faults(source, forbidden=()):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else names
            yield from (f"imports {module}" for module in modules if module.partition(".")[0] in forbidden)
            if modules[0].startswith("edgespec."):
                yield from (f"imports the private {name}" for name in names if name.startswith("_"))
        elif isinstance(node, ast.Call | ast.Subscript):
            target, text = ast.unparse(node.func if isinstance(node, ast.Call) else node.value), ast.unparse(node)
            if any(way in target for way in ("import_module", "__import__", "sys.modules")) and "edgespec." in text:
                yield f"finds a module by its name: {text}"


def faults_in(folder, forbidden=()):
    # The package's own __init__ imports the public names on first use.
    files = set((CHECKOUT / folder).rglob("*.py")) - {CHECKOUT / "edgespec/__init__.py"}
    return [f"{path.name} {fault}" for path in sorted(files) for fault in faults(path.read_text("utf-8"), forbidden)]


def test_the_package_goes_round_no_layer():
    assert faults_in("edgespec", {"tests", "support", "tools"}) == []


def test_tools_and_tests_dont_import_each_other():
    assert faults_in("tools", {"tests", "support", "conftest"}) == []
    assert [
        fault for fault in faults_in("tests", modules_in("tools") - modules_in("tests")) if "private" not in fault
    ] == []


@pytest.mark.parametrize(
    "source",
    [
        "sys.modules.get('edgespec.backends.llama.library')",
        "sys.modules['edgespec.cli']",
        "importlib.import_module(f'edgespec.{name}')",
        "from edgespec.engine.sequence import _LEAD_IN_TOKENS",
        "from support.commands import call",
    ],
)
def test_each_way_round_is_seen(source):
    assert len(list(faults(source, {"support"}))) == 1
