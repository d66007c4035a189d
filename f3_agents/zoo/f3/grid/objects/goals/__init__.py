"""The object model's goals. A new one is a file here and a line below."""

from f3_agents.zoo.f3.grid.objects.goals import cover, gathering, legend, meeting, reference, slots
from f3_agents.zoo.f3.grid.objects.goals.goal import Proposer

GOALS: dict[str, Proposer] = {
    "slots": slots.propose,
    "gathering": gathering.propose,
    "meeting": meeting.propose,
    "reference": reference.propose,
    "legend": legend.propose,
    "cover": cover.propose,
}
