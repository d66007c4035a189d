import os

import numpy as np
import pytest

from f3_agents import check_agent
from f3_agents.agents.interface import AgentError
from tests.toy_agents import TableAgent, TablePolicy


class SharesItsWeights(TableAgent):
    def freeze(self):
        return TablePolicy(self.table)


class LoadsWrongly(TableAgent):
    def load(self, arrays):
        return TablePolicy(-arrays["table"])


class IgnoresTheSeed(TableAgent):
    def train(self, run):
        self.table += np.frombuffer(os.urandom(5), np.uint8) / 255
        super().train(run)


class SavesTooLittle(TableAgent):
    def checkpoint(self):
        return {"table": np.zeros_like(self.table)}


class NeverForgets(TableAgent):
    def freeze(self):
        policy, rng = TablePolicy(self.table.copy()), np.random.default_rng(0)
        policy.act = lambda obs: rng.integers(4, size=len(obs))
        return policy


def test_a_sound_agent_passes():
    assert check_agent(TableAgent) is None


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (SharesItsWeights, "frozen policy changed"),
        (LoadsWrongly, r"from load\(\) plays differently"),
        (IgnoresTheSeed, "same seed differ"),
        (SavesTooLittle, "resumed run differs"),
        (NeverForgets, "differently the second time"),
    ],
)
def test_each_fault_is_named(agent, message):
    with pytest.raises(AgentError, match=message):
        check_agent(agent)
