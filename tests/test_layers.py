"""Imports point one way, as ARCHITECTURE.md lays out."""

import re
from pathlib import Path

import nearkin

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
