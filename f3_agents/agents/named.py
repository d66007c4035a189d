"""A finished policy or function in a user's source, as the agent that `--agent FILE.py:NAME` names."""

import inspect
import sys
from typing import Any, ClassVar, NoReturn

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.agents.policies import FunctionPolicy
from f3_envs.errors import F3Error

SOURCE_ARRAY = "imported.source"  # a digest, so that the files of policies with no arrays differ


def is_policy(item: object) -> bool:
    """A function of one observation, a policy or a policy's class."""
    is_function = callable(item) and not isinstance(item, type)
    return not hasattr(item, "train") and (is_function or hasattr(item, "act"))


class NamedPolicy:
    """A class is made from its settings and arrays, by its constructor's names for them."""

    source: ClassVar[Any]

    def __init__(self, **settings: Any) -> None:
        self._settings = settings

    def train(self, run: object = None) -> NoReturn:
        raise F3Error(
            f"{type(self).__name__} is not an agent: it needs a train() method. See docs/your-agent.md, or use "
            "`f3 import` for a policy that is already trained."
        )

    freeze = train

    def load(self, arrays: Arrays) -> Any:
        source = type(self).source
        own = {name: array for name, array in arrays.items() if name != SOURCE_ARRAY}
        if isinstance(source, type):
            offered = {"arrays": own, **own}
            wanted = {name: offered[name] for name in inspect.signature(source).parameters if name in offered}
            return source(**self._settings | wanted)
        now = source.arrays() if own else {}
        if not all(np.array_equal(array, now.get(name, ())) for name, array in own.items()):
            raise F3Error(
                f"{type(self).__name__} has changed: its arrays differ from those that were imported."
            )
        return source if hasattr(source, "act") else FunctionPolicy(source)


def agent_of_policy(item: Any, module: str = "", name: str = "") -> type:
    """It takes the module that holds the policy, so that its source is the agent's. An object needs both names."""
    home, own = getattr(item, "__module__", ""), getattr(item, "__name__", "")
    if isinstance(item, type) or getattr(sys.modules.get(home), own, None) is item:
        module, name = home, own
    if not name:
        raise F3Error(
            f"{getattr(item, '__qualname__', f'This {type(item).__name__}')} can be neither saved nor named. Write a "
            "function at the top level of a file, or give the name of what holds it, as 'FILE.py:NAME'."
        )
    return type(name, (NamedPolicy,), {"source": item, "__module__": module})
