"""Imports point one way, as ARCHITECTURE.md lays out."""

import ast
import graphlib
import re
from pathlib import Path

import nearkin
from nearkin.results import reports

LAYERS = [
    "errors",
    "runtime",
    "backends",
    "options",
    "sources",
    "text",
    "neural",
    "weights",
    "join",
    "learning",
    "store",
]
LAYERS += ["results", "tasks", "index", "estimators", "web", "cli"]


def test_imports_point_only_up():
    root = Path(nearkin.__file__).parent
    for path in set(root.rglob("*.py")) - set(root.glob("__*__.py")):
        allowed = LAYERS[: LAYERS.index(path.relative_to(root).parts[0].removesuffix(".py")) + 1]
        imported = re.findall(r"from nearkin(?:\.| import )(\w+)", path.read_text("utf-8"))
        assert set(imported) <= set(allowed), path


def test_no_module_imports_itself_in_a_circle():
    """But for a package and the modules inside it."""
    root, graph = Path(nearkin.__file__).parent.parent, {}
    for path in set(root.glob("nearkin/**/*.py")) - set(root.rglob("__init__.py")):
        found = [
            own for own in ast.walk(ast.parse(path.read_bytes())) if type(own) is ast.ImportFrom
        ]
        graph[".".join(path.relative_to(root).with_suffix("").parts)] = {
            name
            for own in found
            for each in own.names
            for name in (own.module, f"{own.module}.{each.name}")
        }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 100


def test_the_page_can_be_put_end_to_end():
    """A report is one module, so those that it is made of may not share a name."""
    script = reports._bundled(reports.PAGE / "report.js", set())
    names = re.findall(r"(?m)^(?:export )?(?:const|let|function|class) (\w+)", script)
    assert len(set(names)) == len(names) > 30
