"""The learners that evolve a population."""
