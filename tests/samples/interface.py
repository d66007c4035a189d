"""The public names and commands as plain data, so that a release's can be stored and compared with today's."""

import inspect
import math
import pkgutil
import re

import typer

from f3_agents.cli import app

PACKAGES = ("f3_envs", "f3_agents", "skyline")
EXPORTING = ("f3_envs", "f3_envs.toolkit", "f3_agents")
_DOTTED = rf"(?:{'|'.join(PACKAGES)})(?:\.\w+)"


def public_names(checkout):
    """What the packages export, and what the docs and examples import or name."""
    names = {f"{module}.{name}" for module in EXPORTING for name in pkgutil.resolve_name(module).__all__}
    for file in (checkout / "README.md", *checkout.glob("docs/**/*.md"), *checkout.glob("examples/*.py")):
        text = file.read_text("utf-8")
        for module, imported in re.findall(rf"from ({_DOTTED}*) import (\w+(?:, \w+)*)", text):
            names |= {f"{module}.{name}" for name in imported.split(", ")}
        for name in re.findall(rf"`({_DOTTED}+)(?<!\.toml)[`(]", text):
            names.add(name)
            if inspect.ismodule(module := pkgutil.resolve_name(name)):  # the page goes on to name its parts
                own = {
                    key for key, value in vars(module).items() if getattr(value, "__module__", name) == name
                }
                names |= {f"{name}.{word}" for word in own.intersection(re.findall(r"`(\w+)[`(]", text))}
    return sorted(names)


def _is_ours(thing):
    return str(getattr(thing, "__module__", "")).partition(".")[0] in PACKAGES


def parameters(thing):
    """Each one's name, kind, and whether it may be left out. None for what is no function or class of ours."""
    if not (callable(thing) and _is_ours(thing)) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return None
    # `Game.__new__` takes anything, and would hide the arguments of a subclass.
    if inspect.isclass(thing) and _is_ours(thing.__init__):
        found = list(inspect.signature(thing.__init__).parameters.values())[1:]
    else:
        found = inspect.signature(thing).parameters.values()
    return [[p.name, p.kind.name, p.default is not p.empty or p.kind.name.startswith("VAR")] for p in found]


def signatures(names):
    """The parameters of each, and of each public member of a class."""
    found = {}
    for name in names:
        found[name] = parameters(thing := pkgutil.resolve_name(name))
        for cls in filter(_is_ours, thing.__mro__ if inspect.isclass(thing) else ()):
            members = [member for member in vars(cls) if not member.startswith(("_", "model_"))]
            found |= {f"{name}.{member}": parameters(getattr(thing, member)) for member in members}
    found["f3_agents.Run"] = None  # only the contract makes one
    return found


def abstract_methods(name):
    return sorted(getattr(pkgutil.resolve_name(name), "__abstractmethods__", ()))


def commands(command=None, name="f3"):
    """By command: what each flag takes, the flags that it needs, and the fewest and most arguments."""
    command = command or typer.main.get_command(app)
    options = [p for p in command.params if p.param_type_name == "option"]
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    found = {
        name: {
            "flags": {
                flag: "nothing" if p.is_flag else "values" if p.multiple else "a value"
                for p in options
                for flag in (*p.opts, *p.secondary_opts)
            },
            "required": [p.opts[0] for p in options if p.required],
            "fewest": sum(p.required for p in arguments),
            "most": sum(math.inf if p.nargs < 0 else p.nargs for p in arguments),
        }
    }
    for word, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {word}")
    return found
