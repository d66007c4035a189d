"""Held-out mechanics. Whoever develops an agent must not read this package, or `novel` tests nothing."""
