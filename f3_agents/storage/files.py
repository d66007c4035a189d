"""Versioned, checksummed files of arrays and JSON, written so that a crash leaves the old one whole."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from f3_agents.agents.interface import Arrays, Tree
from f3_envs.arrays import Array
from f3_envs.errors import Damaged, F3Error

DRAFTS = ".f3-*.part"
_ARRAY = "__array__"


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Each writer has a draft of its own, so several may write one file at once."""
    draft = path.with_name(DRAFTS.replace("*", secrets.token_hex(8)))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise F3Error(f"Cannot write {path}: {error.strerror}. Earlier saves are undamaged.") from None
    finally:
        if draft.is_file():
            draft.unlink()


def append_line(path: Path, data: Any, sync: bool = False) -> None:
    """Of JSON. It begins with its line break, so that it never joins a line that a kill has cut off."""
    try:
        with path.open("ab") as file:
            file.write(b"\n" + json.dumps(data, separators=(",", ":")).encode())
            if sync:
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise F3Error(f"Cannot write {path}: {error.strerror}. Earlier saves are undamaged.") from None


def json_bytes(data: Any) -> bytes:
    return json.dumps(data, indent=1, allow_nan=False).encode() + b"\n"


def short_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def check_format(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise Damaged(f"{path} has no valid format version, so F3 Suite did not write it.")
    if found > newest:
        raise F3Error(f"{path} has format {found}, and this version reads up to {newest}. Upgrade f3-suite.")


def read_json(path: Path, newest: int) -> dict[str, Any]:
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise F3Error(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise Damaged(f"{path} is damaged or cut off: {error}.") from None
    check_format(path, data.get("format") if isinstance(data, dict) else None, newest)
    return dict(data)


def arrays_digest(arrays: Mapping[str, Array]) -> str:
    """SHA-256 over the names, types, shapes and values."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = arrays[name]
        digest.update(f"{name}\0{array.dtype.str}\0{array.shape}\0".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _seal(text: str, arrays: Arrays) -> str:
    return hashlib.sha256((text + arrays_digest(arrays)).encode()).hexdigest()


def _pack(value: Any, where: str, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise F3Error(f"Cannot save {where}: only arrays of numbers or booleans, not of {value.dtype}.")
        while where in arrays:
            where += "_"
        arrays[where] = np.require(value, requirements="C")
        return {_ARRAY: where}
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise F3Error(f"Cannot save {where}: a dict's keys must be strings.")
        return {key: _pack(item, f"{where}.{key}".lstrip("."), arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_pack(item, f"{where}.{index}", arrays) for index, item in enumerate(value)]
    if value is None or isinstance(value, bool | int | float | str | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    raise F3Error(f"Cannot save {where}: use NumPy arrays and JSON values, not a {type(value).__name__}.")


def _unpack(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, dict):
        return arrays[value[_ARRAY]] if _ARRAY in value else {k: _unpack(v, arrays) for k, v in value.items()}
    return [_unpack(item, arrays) for item in value] if isinstance(value, list) else value


def save_tree(path: Path, kind: str, version: int, tree: Tree) -> None:
    """A safetensors file whose one metadata entry, `f3`, is JSON that refers to the arrays by name."""
    arrays: Arrays = {}
    header = {"kind": kind, "format": version, "content": _pack(tree, "", arrays)}
    entry = json.dumps({**header, "sha256": _seal(json.dumps(header), arrays)})
    write_atomically(path, safetensors.numpy.save(arrays, metadata={"f3": entry}))


def kind_of(path: Path) -> str | None:
    """None for a file that `save_tree` did not write."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return str(json.loads((file.metadata() or {})["f3"])["kind"])
    except (safetensors.SafetensorError, OSError, ValueError, KeyError):
        return None


def load_tree(path: Path, kind: str, newest: int) -> tuple[int, Tree]:
    if not path.is_file():
        raise F3Error(f"There is no {kind} file {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = dict(json.loads((file.metadata() or {}).get("f3", "{}")))
            if header.get("kind") != kind:
                raise F3Error(f"{path} is not an F3 Suite {kind} file.")
            check_format(path, header.get("format"), newest)
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except F3Error:
        raise
    except (safetensors.SafetensorError, OSError, ValueError, TypeError) as error:
        raise Damaged(f"{path} is cut off, damaged, or not a {kind} file ({error}). Copy it again.") from None
    seal = header.pop("sha256", None)
    if seal != _seal(json.dumps(header), arrays):
        raise Damaged(f"{path} was altered after it was saved: its checksum does not match. Copy it again.")
    return header["format"], _unpack(header["content"], arrays)
