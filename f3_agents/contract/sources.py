"""Importing a user's agent class, and noticing when its source changes."""

import ast
import hashlib
import importlib
import inspect
import sys
import types
from pathlib import Path

from f3_agents.contract.interface import blame
from f3_envs.errors import F3Error, unknown


def source_files(file: Path) -> list[Path]:
    """A Python file, and the files beside it that it imports, directly or not."""
    found = [file]
    for path in found:
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = (
                [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
            )
            if isinstance(node, ast.ImportFrom) and node.module:
                names = [node.module, *(f"{node.module}.{name}" for name in names)]
            for name in names:
                base = file.parent.joinpath(*name.split("."))
                beside = (base.with_name(f"{base.name}.py"), base / "__init__.py")
                found += [other for other in beside if other.is_file() and other not in found]
    return found


def source_digest(cls: type) -> str | None:
    """None for a class with no file, such as one typed into a notebook."""
    file = getattr(inspect.getmodule(cls), "__file__", None)
    if file is None or not file.endswith(".py") or not Path(file).is_file():
        return None
    texts = [path.read_bytes().replace(b"\r\n", b"\n") for path in source_files(Path(file))]
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def _run_file(file: Path) -> types.ModuleType:
    """Run from the source every time: a `.pyc` can miss an edit made within the same second."""
    if not file.is_file():
        raise F3Error(
            f"There is no agent file {file}. Give the path of a .py file, as in my_agent.py:MyAgent."
        )
    file = file.resolve()
    module = types.ModuleType(f"f3_user_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def import_class(target: str) -> type:
    """The class named by `FILE.py:Class` or `module:Class`. This runs the file."""
    location, _, name = target.rpartition(":")
    with blame(f"Importing {location}"):
        if location.endswith(".py"):
            module = _run_file(Path(location).expanduser())
        else:
            if str(Path.cwd()) not in sys.path:
                sys.path.append(str(Path.cwd()))
            module = importlib.import_module(location)
    found = getattr(module, name, None)
    if not isinstance(found, type):
        classes = [k for k, v in vars(module).items() if isinstance(v, type) and hasattr(v, "freeze")]
        raise F3Error(f"{location}: {unknown('class', name, classes)}")
    return found
