"""Importing a user's agent class, and noticing when its source changes."""

import hashlib
import sys
import types
from collections.abc import Iterator

from f3_agents.agents.interface import blame
from f3_agents.agents.named import agent_of_policy, is_policy
from f3_envs.errors import F3Error, unknown
from f3_envs.sources import files_digest, import_location, module_file, source_files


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
    """Of a class's file and of the user's files that it imports. A class from a notebook has only its code."""
    if file := module_file(cls.__module__):
        return files_digest(source_files(file))
    return hashlib.sha256("\0".join(_definition(cls, cls.__module__, set())).encode()).hexdigest()


def import_class(target: str) -> type:
    """The class named by `FILE.py:Class` or `module:Class`, or the agent of a policy so named. This runs the file."""
    location, _, name = target.rpartition(":")
    with blame(f"Importing {location}"):
        module = import_location(location)
    found = getattr(module, name, None)
    if is_policy(found) and not isinstance(found, type):
        return agent_of_policy(found, module.__name__, name)
    if not isinstance(found, type):
        classes = [k for k, v in vars(module).items() if isinstance(v, type) and hasattr(v, "freeze")]
        raise F3Error(f"{location}: {unknown('class', name, classes)}")
    return found
