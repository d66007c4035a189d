"""Bringing what earlier releases saved to the current formats, as it loads."""
