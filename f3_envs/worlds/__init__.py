"""Worlds: their names, plans, generation, level files and disk cache."""
