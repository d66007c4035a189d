"""Every documented import, argument and flag of a release keeps working, and so do its examples."""

import pkgutil
import runpy
from pathlib import Path

import gymnasium

from f3_agents import audit, evaluate, load_policy, train
from tests.release.samples import CONTENTS, USAGES, each, every, examples, unpack
from tests.samples import interface

ROOT = Path(__file__).parents[2]
# A member stays promised even if later docs no longer name it.
DOCUMENTED = set((ROOT / "tests/samples/promised-members.txt").read_text("utf-8").split())
# Each has its upgrade step in CHANGELOG.md.
ANNOUNCED = tuple(
    f"{name} was KEYWORD_ONLY" for name in ("Controller: theory", "Controller: opener", "F3Settings: cells")
)


def promised(archive):
    """The names that a release's docs showed, and of their members those that the docs describe."""
    # No release described this method. The docs use its name for other things.
    stored = {n: own for n, own in CONTENTS[archive]["signatures"].items() if not n.endswith("Network.check")}
    members = {name for name in stored if name.rpartition(".")[0] in stored}
    return {n: own for n, own in stored.items() if n not in members or n.rpartition(".")[2] in DOCUMENTED}


def broken_calls(then, now):
    """How calls that fitted the parameters `then` can fail with those of `now`."""

    def positional(parameters):
        return [name for name, kind, _ in parameters if kind.startswith("POSITIONAL")]

    kinds, optional = {name: kind for name, kind, _ in now}, {name: may for name, _, may in now}
    if positional(now)[: len(positional(then))] != positional(then):
        yield f"the order was {positional(then)}"
    for name, kind, _ in then:
        if kind.startswith("VAR"):
            if kind not in kinds.values():
                yield f"{name} is gone"
        elif kinds.get(name) not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} was {kind}"
    needed = {name for name, _, may in then if not may}
    yield from (f"{name} is now needed" for name in optional if not optional[name] and name not in needed)


@every(USAGES)
def test_each_public_name_takes_the_arguments_that_it_took(archive):
    faults = []
    for name, then in promised(archive).items():
        thing = pkgutil.resolve_name(name)
        if then is not None and not name.endswith(".Settings"):  # stored settings are migrated
            faults += [f"{name}: {fault}" for fault in broken_calls(then, interface.parameters(thing))]
    assert [fault for fault in faults if not fault.endswith(ANNOUNCED)] == []


@every(USAGES)
def test_a_subclass_needs_no_new_method(archive):
    abstract = CONTENTS[archive]["abstract"]
    for name in promised(archive):
        assert set(interface.abstract_methods(name)) <= set(abstract.get(name, ())), name


@each(USAGES, "exported")
def test_a_module_exports_what_it_exported(archive, name):
    assert set(CONTENTS[archive]["exported"][name]) <= set(pkgutil.resolve_name(name).__all__)


@every(USAGES)
def test_each_command_takes_the_flags_and_arguments_that_it_took(archive):
    commands = interface.commands()
    for name, then in CONTENTS[archive]["commands"].items():
        now = commands[name]
        for flag, takes in then["flags"].items():
            allowed = (takes, "values") if takes == "a value" else (takes,)
            assert now["flags"].get(flag) in allowed, f"{name} {flag}"
        assert set(now["required"]) <= set(then["required"]), name
        assert now["fewest"] <= then["fewest"] and now["most"] >= then["most"], name


@every(USAGES)
def test_the_env_ids_and_shipped_policies_keep_their_names(archive, f3):
    assert set(CONTENTS[archive]["env_ids"]) <= gymnasium.registry.keys()
    assert set(CONTENTS[archive]["shipped"]) <= set(f3("list").stdout.replace(",", " ").split())


@every(USAGES)
def test_what_the_functions_give_has_its_documented_attributes(archive):
    unpack(archive, "runs/cartpole/")
    policy, env = load_policy("runs/cartpole"), "gym:CartPole-v1"
    documented = [
        (policy, "plan record exposure weights_sha256 save"),
        (evaluate(policy, env), "completion progress rhae mean_return episodes to_dict"),
        (audit(policy, env, episodes=6), "verdict reason evidence trials to_dict"),
    ]
    assert [name for thing, names in documented for name in names.split() if not hasattr(thing, name)] == []


@examples(
    "tiny_agent.py:TinyAgent",
    "recurrent_agent.py:RecurrentAgent",
    "level_replay.py:LevelReplayAgent",
    "torch_agent.py:ScriptAgent",
)
def test_a_released_example_agent_trains(archive, name):
    unpack(archive, "examples/")
    given = {"plan": "small.toml", "budget": 2100, "boundaries": 1, "env_args": {"time_limit": 20}}
    result = train(f"examples/{name}", "SkylineRun", **given, out="run").result
    assert result["steps_used"] == 2100
    assert result["final_sha256"] != result["curve"][0]["weights_sha256"]
    assert load_policy("run", f"examples/{name}").weights_sha256 == result["weights_sha256"]


@examples("plain_sb3.py", "torch_script.py", "self_play.py", "optuna_search.py")
def test_a_released_example_script_runs(archive, name, capsys):
    """The example games are played by the stored policies and runs."""
    unpack(archive, "examples/")
    example = runpy.run_path(f"examples/{name}")
    if name == "plain_sb3.py":
        assert 0 <= example["main"](steps=2048, worlds="easy/validation/0") <= 1
    elif name == "torch_script.py":
        example["main"](steps=2048)
        assert "loss" in capsys.readouterr().out
    elif name == "self_play.py":
        assert example["train"](races=1).any()
    else:
        study = example["main"](trials=1, budget=20_000)
        assert list(study.best_trial.intermediate_values) == [0, 1, 2, 3, 4]
