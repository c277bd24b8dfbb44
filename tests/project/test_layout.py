"""Imports point one way."""

import ast
import graphlib
import re

import rig

CORE, PACKAGE = rig.ROOT / "rust/core/src", rig.ROOT / "python/paneproof"
LAYERS = ["text", "fault", "limits", "os", "tmux", "identity", "proof", "family", "screen"]
LAYERS += ["output", "wait", "watcher", "input", "kill", "panes", "spawn", "aliases"]


def code(path):
    """Without comments and tests."""
    return re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]")[0])


def flatten(tree):
    """Each path of a `use` tree, as a list."""
    while match := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        parts = [match[1] + part.strip() for part in match[2].split(",") if part.strip()]
        tree = tree.replace(match[0], ",".join(parts), 1)
    return [path.strip().removesuffix("::self").split("::") for path in tree.split(",")]


def defining_file(folder, names):
    """Follows a path down from `folder`, and through what each `mod.rs` exports."""
    name, *rest = names
    name = "linux" if name == "platform" else name
    if name == "super":
        return defining_file(folder.parent, rest)
    if (folder / f"{name}.rs").exists():
        return folder / f"{name}.rs"
    if (folder / name).is_dir():
        return defining_file(folder / name, rest) if rest else folder / name / "mod.rs"
    trees = re.findall(r"\buse ([^;]*);", code(folder / "mod.rs"))
    path = next((path for tree in trees for path in flatten(tree) if path[-1] == name), None)
    return defining_file(folder, path) if path else folder / "mod.rs"


def rust_imports(path):
    text = code(path)
    trees = re.findall(r"\buse ((?:crate|super)::[^;]*);", text)
    trees += re.findall(r"(?<!use )(?<!in )\b(?:crate|super)(?:::\w+)+", text)
    paths = [each for tree in trees for each in flatten(tree)]
    return {defining_file(CORE if root == "crate" else path.parent, rest) for root, *rest in paths}


def test_the_core_imports_only_from_the_layers_before_it_and_has_no_cycle():
    def layer(path):
        return LAYERS.index(path.relative_to(CORE).parts[0].removesuffix(".rs"))

    files = (
        it for it in CORE.rglob("*.rs") if it.name != "lib.rs" and "simulation" not in it.parts
    )
    graph = {path: rust_imports(path) - {path} for path in files}
    assert CORE / "os/deadline.rs" in graph[CORE / "proof/client.rs"]
    assert [(a, b) for a in graph for b in graph[a] if layer(b) > layer(a)] == []
    graphlib.TopologicalSorter(graph).prepare()


def test_the_package_imports_only_from_the_layers_before_it_and_has_no_cycle():
    layers = ["_native", "_values", "_backend", "_link", "_stores", "_hooks", "_agents"]
    layers += ["_watch", "_api", "_serve", "_dropin", "_moved", "_exports"]

    def layer(module):
        folder = f"{module}.".split(".")[1]
        return layers.index(folder) if folder in layers else len(layers)

    def module(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    def imports(path):
        """Those in a function count, and those under `TYPE_CHECKING`."""
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))
            elif isinstance(node, ast.Import):
                yield from (f"{each.name}.__init__" for each in node.names)

    files = {module(path): path for path in PACKAGE.rglob("*.py")}
    graph = {name: files.keys() & imports(path) for name, path in files.items()}
    assert "paneproof._values.proof" in graph["paneproof._values.errors"]
    assert [(a, b) for a in graph for b in graph[a] if layer(b) > layer(a)] == []
    graphlib.TopologicalSorter(graph).prepare()


def test_the_bindings_have_no_cycle():
    files = {it.stem: it for it in (rig.ROOT / "rust/python/src").glob("*.rs") if it.stem != "lib"}
    graph = {name: {*re.findall(r"crate::(\w+)", code(it))} - {name} for name, it in files.items()}
    assert "values" in graph["watcher"]
    graphlib.TopologicalSorter(graph).prepare()


def test_each_folder_opens_with_a_map_of_its_files():
    folders = [it / "mod.rs" for it in CORE.iterdir() if it.is_dir()]
    folders += PACKAGE.glob("_*/__init__.py")
    for opening in folders:
        head = re.match(r'(?s)""".*?"""|(//![^\n]*\n)+', opening.read_text())[0]
        files = {it.stem for it in opening.parent.glob(f"*{opening.suffix}")} - {opening.stem}
        assert files - set(re.findall(r"`(\w+)`", head)) == set(), opening


def test_only_the_cores_os_reads_the_kernels_files():
    texts = {it: code(it) for it in CORE.rglob("*.rs") if it.parts[len(CORE.parts)] != "os"}
    texts |= {it: it.read_text() for it in PACKAGE.parent.rglob("*.py")}
    # A pane's parent runs on Linux alone, and its program would have to wait for the core to load.
    texts.pop(PACKAGE.parent / "_paneproof_entry/parent.py", None)
    assert [path for path, text in texts.items() if re.search("[\"']/proc/", text)] == []
