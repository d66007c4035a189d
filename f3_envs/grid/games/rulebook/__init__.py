"""Rulebook: a grid game whose rules are generated, as its levels are."""
