"""A user's Python files: importing them by name, and finding all that they are made of."""

import ast
import contextlib
import hashlib
import importlib.util
import sys
import sysconfig
import types
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from f3_envs.errors import F3Error

PROJECT = Path(__file__).parent.parent
PACKAGES = ("f3_envs", "skyline", "f3_agents")
FILE_MODULE = "f3_user_"  # and a digest: the module of a file that was run by its path


class _Ran(NamedTuple):
    """A user's file that has been executed, by its path or by an import."""

    module: types.ModuleType
    digests: dict[Path, str]  # of the files that were run together, at that time


_RAN: dict[Path, _Ran] = {}
ADDED_FOLDERS: set[Path] = set()  # those of files that ran by their path, and were not on the import path


def is_ours(file: Path) -> bool:
    return any(file.is_relative_to(PROJECT / package) for package in PACKAGES)


def is_users(file: Path) -> bool:
    """Neither ours, nor an installed library's, nor Python's."""
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return not (installed or is_ours(file) or file.is_relative_to(sysconfig.get_path("stdlib")))


def module_file(module: str) -> Path | None:
    """The source of an imported module. None for one that was typed into a notebook."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file).resolve() if file and file.endswith(".py") and Path(file).is_file() else None


def users_folders(module: str) -> list[Path]:
    """The folders from which this name would be imported, without importing it. A library has none."""
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(module.partition(".")[0]):
            places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
            return [path.parent for place in places if is_users(path := Path(place).resolve())]
    return []


def files_along(folder: Path, module: str) -> list[Path]:
    """The files that importing a dotted name from a folder runs."""
    found = []
    for part in filter(None, module.split(".")):
        folder /= part
        found += [folder.with_name(f"{part}.py"), folder / "__init__.py"]
    return [file for file in found if file.is_file()]


def _imported(file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names, level = [alias.name for alias in node.names], getattr(node, "level", 0)
            if module := getattr(node, "module", None):
                names = [module, *(f"{module}.{name}" for name in names)]
            for name in names:
                hidden = ADDED_FOLDERS if files_along(root, name) else ()
                others = (folder for folder in users_folders(name) if folder not in hidden)
                for folder in file.parents[level - 1 : level] if level else (root, *others):
                    yield from files_along(folder, name)


def source_files(*files: Path) -> list[Path]:
    """These files, their packages' `__init__.py`, and all of the user's own that they import, directly or not."""
    found, root = list(dict.fromkeys(files)), files[0].parent
    for file in found:
        in_package = (file.parent / "__init__.py").is_file()
        packages = [folder / "__init__.py" for folder in file.parents[:2] if in_package]
        more = [*_imported(file, root), *filter(Path.is_file, packages)]
        found += [other for other in dict.fromkeys(more) if other not in found and not is_ours(other)]
    return found


def files_digest(files: Iterable[Path]) -> str:
    """The same wherever the files are, and whatever their line ends."""
    return hashlib.sha256(b"\0".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files)).hexdigest()


def _import_from(folder: Path) -> None:
    """Its modules come after any library's, and before those of the same name beside a file that ran earlier."""
    if str(folder) not in sys.path:
        ADDED_FOLDERS.add(folder)
        sys.path.append(str(folder))
    earlier = [other for other in map(Path, sys.path) if other in ADDED_FOLDERS and other != folder]
    sys.path.sort(key=lambda entry: Path(entry) in earlier)
    beside = {path.stem for path in folder.iterdir()}
    for name in [name for name in list(sys.modules) if name.partition(".")[0] in beside]:
        is_earlier = any(module_file(name) in files_along(other, name) for other in earlier)
        if is_earlier and files_along(folder, name):
            del sys.modules[name]


def _modules_of(files: Collection[Path]) -> dict[str, Path]:
    """The names under which any of these files has been imported."""
    stems = {file.parent.name if file.stem == "__init__" else file.stem for file in files} - {"__main__"}
    names = [name for name in list(sys.modules) if name.rpartition(".")[2] in stems]
    return {name: file for name in names if (file := module_file(name)) and file in files}


def _forget_if_changed(digests: dict[Path, str]) -> None:
    """If one of these files has changed, all are run again, since each may hold what it took from another."""
    earlier = [_RAN[file].digests for file in digests if file in _RAN]
    if any(then.get(file, now) != now for then in earlier for file, now in digests.items()):
        for name in _modules_of(digests):
            del sys.modules[name]
        for file in digests:
            _RAN.pop(file, None)


def _run_file(file: Path) -> types.ModuleType:
    """A file is executed once, and again only if it or a file that it imports has changed."""
    if not file.is_file():
        raise F3Error(
            f"There is no file {file}. Give the path of a .py file, and after a colon a name in it."
        )
    file = file.resolve()
    digests = {source: files_digest([source]) for source in source_files(file)}
    _forget_if_changed(digests)
    _import_from(file.parent)
    for source in digests.keys() & _RAN.keys():
        # Another folder's module of the same name may have taken its place meanwhile.
        module = sys.modules[_RAN[source].module.__name__] = _RAN[source].module
        if source != file and source.parent in users_folders(source.stem):
            sys.modules.setdefault(source.stem, module)  # it may have been run by its path
    if file in _RAN:
        return _RAN[file].module
    module = types.ModuleType(f"{FILE_MODULE}{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    try:  # from the source, since a `.pyc` can miss an edit made within the same second
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        _RAN[file] = _Ran(module, digests)
    finally:
        for name, source in _modules_of(digests).items():
            _RAN.setdefault(source, _Ran(sys.modules[name], digests))
    return module


def import_location(location: str) -> types.ModuleType:
    """Run `FILE.py`, or import a module, which may be in the current folder. What it prints goes to stderr."""
    with contextlib.redirect_stdout(sys.stderr):
        if location.endswith(".py"):
            return _run_file(Path(location).expanduser())
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return importlib.import_module(location)


def file_named_in(target: str) -> Path | None:
    """The file of `FILE.py:NAME` or `gym:FILE.py:ID`."""
    location = target.removeprefix("gym:").rpartition(":")[0]
    return Path(location) if location.endswith(".py") else None


def located(target: str, folder: Path) -> str:
    """A name with the path of its file, if it has one, taken from `folder`."""
    if (file := file_named_in(target)) is None:
        return target
    prefix = "gym:" if target.startswith("gym:") else ""
    return f"{prefix}{(folder / file.expanduser()).resolve()}:{target.rpartition(':')[2]}"
