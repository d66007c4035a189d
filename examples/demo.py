"""Train PPO on one world and on thousands, and see which has learned the game."""

from rich.console import Console
from rich.table import Table

from f3_agents import evaluate, train

RUNS = [("SkylineRun", "single"), ("SkylineRun", "procedural"), ("IceSlide", "procedural")]
BUDGET = 600_000


def main() -> None:
    table = Table(
        "Game", "Plan", "Tier", "Training worlds", "Unseen worlds", title="Share of episodes completed"
    )
    for game, plan in RUNS:
        print(f"Training PPO on {game} with the {plan} plan for {BUDGET:,} steps...", flush=True)
        policy = train("ppo", game, plan=plan, budget=BUDGET, out=f"runs/demo/{game}-{plan}").policy
        seen, unseen = (evaluate(policy, split=split).to_dict()["by_tier"] for split in ("train", "test"))
        for tier, scores in seen.items():
            table.add_row(
                game, plan, tier, f"{scores['completion']:.0%}", f"{unseen[tier]['completion']:.0%}"
            )
    Console().print(table)


if __name__ == "__main__":
    main()
