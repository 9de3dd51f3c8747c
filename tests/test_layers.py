"""Imports go one way."""

import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Each part may import only those before it. docs/how-it-works.md has the same order.
LAYERS = """version errors sample io formats backends network showing counting text video counter
abacus labels scoring benchmark server triton batch training export cli __main__ __init__""".split()  # noqa: SIM905


def imports(node):
    if isinstance(node, ast.ImportFrom) and node.module.startswith("pcsdk"):
        parts = (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)
        yield from (part if part.islower() else "__init__" for part in parts)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def test_no_part_imports_a_later_one():
    files = [file.relative_to(ROOT) for top in ("pcsdk", "training", "export") for file in (ROOT / top).rglob("*.py")]
    assert len(files) > 100
    for file in files:
        part = file.parts[file.parts[0] == "pcsdk"].removesuffix(".py")
        for other in imports(ast.parse((ROOT / file).read_text("utf-8"))):
            assert LAYERS.index(other) <= LAYERS.index(part), f"{file} imports {other}"
