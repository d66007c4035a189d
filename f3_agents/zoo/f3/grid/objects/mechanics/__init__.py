"""The object model's mechanics. A new one is a file here and a line below."""

from f3_agents.zoo.f3.grid.objects.mechanics.blocking import Blocking
from f3_agents.zoo.f3.grid.objects.mechanics.carrying import Carrying
from f3_agents.zoo.f3.grid.objects.mechanics.collecting import Collecting
from f3_agents.zoo.f3.grid.objects.mechanics.facing import Facing
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Mechanic
from f3_agents.zoo.f3.grid.objects.mechanics.painting import Painting
from f3_agents.zoo.f3.grid.objects.mechanics.pushing import Pushing
from f3_agents.zoo.f3.grid.objects.mechanics.refilling import Refilling
from f3_agents.zoo.f3.grid.objects.mechanics.selecting import Selecting
from f3_agents.zoo.f3.grid.objects.mechanics.sliding import Sliding
from f3_agents.zoo.f3.grid.objects.mechanics.stretching import Stretching
from f3_agents.zoo.f3.grid.objects.mechanics.touching import Touching
from f3_agents.zoo.f3.grid.objects.mechanics.turning import Turning

# In the order in which they amend a forecast.
MECHANICS: dict[str, type[Mechanic]] = {
    "facing": Facing,
    "carrying": Carrying,
    "selecting": Selecting,
    "stretching": Stretching,
    "painting": Painting,
    "turning": Turning,
    "sliding": Sliding,
    "pushing": Pushing,
    "blocking": Blocking,
    "collecting": Collecting,
    "refilling": Refilling,
    "touching": Touching,
}
