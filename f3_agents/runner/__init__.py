"""Suites, their jobs, and the processes that run them."""
