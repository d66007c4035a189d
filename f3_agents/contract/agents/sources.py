"""Importing a user's agent class, and noticing when its source changes."""

import ast
import contextlib
import hashlib
import importlib
import inspect
import sys
import types
from collections.abc import Iterator
from pathlib import Path

from f3_agents.contract.agents.interface import blame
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


def _definition(item: object, home: str, seen: set[int]) -> Iterator[str]:
    """The compiled code of a class or function, and of all that it uses from the module `home`."""
    if id(item) in seen:
        return
    seen.add(id(item))
    if isinstance(item, types.CodeType):
        yield f"{item.co_code.hex()} {item.co_names}"
        used = [getattr(sys.modules.get(home), name, None) for name in item.co_names]
        yield from (
            repr(value) for value in (*item.co_consts, *used) if isinstance(value, int | float | str | tuple)
        )
        parts = [*item.co_consts, *used]
    elif getattr(item, "__module__", None) != home:
        return
    elif isinstance(item, type):
        parts = [*item.__bases__, *vars(item).values()]
    else:
        parts = [getattr(item, "__code__", None)]
    for part in parts:
        yield from _definition(part, home, seen)


def source_digest(cls: type) -> str:
    file = getattr(inspect.getmodule(cls), "__file__", None)
    if file is None or not file.endswith(".py") or not Path(file).is_file():  # typed into a notebook
        return hashlib.sha256("\0".join(_definition(cls, cls.__module__, set())).encode()).hexdigest()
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
    with blame(f"Importing {location}"), contextlib.redirect_stdout(sys.stderr):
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
