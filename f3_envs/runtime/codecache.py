"""Compiled code on disk, in place of numba's own cache. Any trouble with it is a miss.

Each signature and kind of CPU has a file of its own, with a checksum, put in place by one rename. So there is no
index to damage and no lock to hold, and unlike machines can share the folder over a network.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import secrets
import sys
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

_CHECKSUM_BYTES = 32


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).warning(
        "F3 Suite is compiling, which takes some seconds. Later runs skip this."
    )


class CodeCache:
    """What a numba dispatcher asks of its cache."""

    def __init__(self, folder: Path, function: Any, options: dict[str, Any]) -> None:
        self.cache_path, self._function, self._options = folder, function, options

    def _file(self, signature: Any, codegen: Any) -> Path:
        types = [str(argument) for argument in normalize_signature(signature)[0]]
        compiler = codegen.magic_tuple(), numba.__version__, sys.version, numba.config.BOUNDSCHECK
        # The qualified name ends in a digest of the function's constants.
        key = repr((self._function.__qualname__, self._options, types, compiler))
        digest = hashlib.sha256(key.encode()).hexdigest()[:20]
        return self.cache_path / f"{self._function.__name__}.{digest}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with contextlib.suppress(Exception):
            raw = self._file(signature, context.codegen()).read_bytes()
            if hashlib.sha256(raw[_CHECKSUM_BYTES:]).digest() == raw[:_CHECKSUM_BYTES]:
                arguments, objects, payload = pickle.loads(raw[_CHECKSUM_BYTES:])
                if arguments == normalize_signature(signature)[0]:  # two classes may share a name
                    compiled = CompileResult._rebuild(context, *payload)
                    # A caller may have brought this environment first, without the dtypes that Python is given.
                    compiled.environment.consts[:] = objects
                    return compiled
        _announce()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.lifted or compiled.library.has_dynamic_globals:
            return
        file = self._file(signature, compiled.codegen)
        draft = file.with_suffix(f".{secrets.token_hex(8)}")
        with contextlib.suppress(OSError, pickle.PicklingError):
            raw = dumps((normalize_signature(signature)[0], compiled.environment.consts, compiled._reduce()))
            try:
                draft.write_bytes(hashlib.sha256(raw).digest() + raw)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def flush(self) -> None:
        """Nothing is stale, since the folder's name covers the sources."""
