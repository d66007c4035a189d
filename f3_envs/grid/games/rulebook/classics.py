"""Rulebook's authored levels. Their rules are all in the training split."""

CLASSICS = """
Title: Key and lock
Tier: easy
Rules: exit, key kept
Colours: background black, wall slate, floor white, player blue, exit green, key yellow, lock red
#########
#@..#...#
#...K.*.#
#.k.#...#
#########

Title: Over the ice
Tier: easy
Rules: collect, ice far
Colours: background white, wall maroon, floor charcoal, player orange, gem pink, ice green
#########
#@.#...%#
#..~....#
#..#.%..#
#########

Title: Hold the gate
Tier: easy
Rules: exit, crate push, plate
Colours: background blue, wall yellow, floor purple, player white, exit red, crate sky, plate black, gate green
#########
#@c.p#..#
#....P..#
#....#.*#
#########
"""
