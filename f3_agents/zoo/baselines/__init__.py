"""Agents that learn nothing about a world: the scores that a learner has to beat."""
