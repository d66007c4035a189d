"""Choosing actions in the cell model."""
