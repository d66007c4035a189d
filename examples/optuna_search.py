"""Tune PPO with Optuna on validation scores, dropping weak trials early. Needs `pip install optuna`."""

from typing import Any

import optuna

from f3_agents import train


def main(trials: int = 12, budget: int = 200_000) -> optuna.Study:
    def objective(trial: optuna.Trial) -> float:
        def report(boundary: Any) -> None:
            trial.report(boundary.validation["progress"], boundary.index)
            if trial.should_prune():
                raise optuna.TrialPruned

        settings = {
            "learning_rate": trial.suggest_float("learning_rate", 1e-4, 5e-3, log=True),
            "entropy": trial.suggest_float("entropy", 1e-3, 0.1, log=True),
        }
        trained = train(
            "ppo", "F3/SkylineRun-v0", budget=budget, boundaries=4, settings=settings, callback=report
        )
        return trained.result["validation"]["progress"]

    pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=1)
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner
    )
    study.optimize(objective, trials)
    print(f"Best validation progress {study.best_value:.0%}, with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
