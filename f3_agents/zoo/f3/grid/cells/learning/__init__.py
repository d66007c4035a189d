"""Checking the rules against each step, and revising them."""
