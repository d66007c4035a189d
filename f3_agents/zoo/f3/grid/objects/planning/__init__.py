"""Choosing actions in the object model."""
