"""`make publish`: keep finished runs as the published results, and rewrite the docs' figures from them."""

import argparse
import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.publish import games, keep, pages, remedies, study
from f3_agents.results.advice import REMEDIES
from f3_agents.results.groups import profiles_of
from f3_agents.results.profiles import PUBLISHED, Profile
from f3_agents.results.report.plots import curve_figure, profile_figure, saved, styles_for
from f3_agents.storage.files import write_atomically
from f3_envs.errors import F3Error
from f3_envs.registry import short_name

ADAPTING = ("ppo-raw", "ppo-symbols", "ppo-rl2", "f3")
PICTURES: dict[str, tuple[Callable[..., Any], tuple[str, ...], tuple[str, ...]]] = {
    "profile": (profile_figure, ("SkylineRun", "Teleporter", "Sokoban"), ("ppo-raw", "ppo", "ga", "f3")),
    "by-level": (curve_figure, ("Sokoban", "Rulebook"), ADAPTING),
}


def _draw(profiles: list[Profile]) -> None:
    found = {(short_name(p.env), p.label): p for p in profiles if p.plan == "procedural"}
    styles = styles_for(agent for *_, agents in PICTURES.values() for agent in agents)
    for name, (draw, shown, agents) in PICTURES.items():
        panels = [[found[game, agent] for agent in agents if (game, agent) in found] for game in shown]
        write_atomically(keep.ROOT / f"docs/images/{name}.png", saved(draw(panels, styles), dpi=110))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=Path, help="the --out folder of `f3 bench`")
    runs = parser.parse_args().runs
    try:
        if runs:
            print(f"Kept {keep.keep_results(runs)} runs.")
            print(f"Shipped: {', '.join(keep.ship_policies(runs, keep.load(keep.RESULTS)))}")
        profiles = profiles_of(keep.load(keep.RESULTS))
        write_atomically(PUBLISHED, gzip.compress(keep.published_text(profiles), mtime=0))
        listed = [remedy.to_dict() for remedy in remedies.supported(keep.load(keep.RESULTS))]
        write_atomically(REMEDIES, f"{json.dumps(listed, indent=1)}\n".encode())
        _draw(profiles)
        for page, text in pages.rewritten().items():
            write_atomically(page, text.encode())
        write_atomically(keep.ROOT / "docs/images/study.png", study.figure(keep.load(keep.STUDY)))
        write_atomically(keep.ROOT / "docs/images/games.png", games.figure())
    except F3Error as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
