"""Rulebook's authored levels."""

CLASSICS = """
Title: Key and lock
Tier: easy
Rules: exit, key kept
#########
#@..#...#
#...K.*.#
#.k.#...#
#########
"""
