"""The object model's goals. A new one is a file here and a line below."""

from f3_agents.zoo.f3.grid.objects.goals import cover, meeting, order, reference, slots
from f3_agents.zoo.f3.grid.objects.goals.goal import Proposer

GOALS: dict[str, Proposer] = {
    "slots": slots.propose,
    "meeting": meeting.propose,
    "reference": reference.propose,
    "cover": cover.propose,
    "order": order.propose,
}
