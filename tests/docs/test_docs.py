import inspect
import re
from pathlib import Path

import gymnasium
import pytest

import f3_agents
import f3_envs

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
    *ROOT.glob("benchmarks/*.md"),
]
SNIPPETS = {
    f"{page.relative_to(ROOT)}-{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
    )
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_python_snippets_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / name.rpartition("-")[0]).read_text("utf-8")
    for text, file in re.findall(r"^```\n(; (\S+)\n.*?)^```", page, re.M | re.S):  # a level file shown there
        Path(file).write_text(text, "utf-8")
    exec(compile(SNIPPETS[name], name, "exec"), {"__name__": "__main__", "gym": gymnasium})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_tutorial_shows_the_example_and_runs_as_written_on_a_small_budget(f3, tmp_path, monkeypatch):
    page, example = (ROOT / name for name in ("docs/tutorial.md", "examples/torch_agent.py"))
    code = SNIPPETS["docs/tutorial.md-1"]
    assert code == example.read_text().split("\n", 2)[2]
    monkeypatch.chdir(tmp_path)
    Path("my_agent.py").write_text(code)
    commands = "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
    small = ["--budget", "20000", "--boundaries", "1", "--env-arg", "time_limit=40"]
    for line in re.findall(r"^ *f3 (.*)", commands, re.M):
        words = line.replace("$seed", "1").split()
        assert f3(*words, *(small if words[0] == "train" else [])).returncode == 0
    assert "ppo-raw" in Path("paper/comparison.tex").read_text()


@pytest.mark.parametrize("package", [f3_agents, f3_envs], ids=lambda package: package.__name__)
def test_the_reference_has_each_public_name_with_its_arguments(package):
    page = (ROOT / "docs/reference.md").read_text("utf-8").replace('"', "'")
    listed = dict(re.findall(r"^\| `(\w+)(\(.*?\))?` \|", page, re.M))
    for name in package.__all__:
        assert f"`{name}" in page
        if listed.get(name):
            given = inspect.signature(getattr(package, name)).parameters.values()
            assert listed[name] == str(inspect.Signature([p.replace(annotation=p.empty) for p in given]))
