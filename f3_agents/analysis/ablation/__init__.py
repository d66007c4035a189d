"""`f3 ablate`: what each part of the F3 controller contributes. benchmarks/ablation.md gives the method."""

from f3_agents.analysis.ablation.study import ablate
from f3_agents.analysis.ablation.tables import to_markdown

__all__ = ["ablate", "to_markdown"]
