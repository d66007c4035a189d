"""PPO with a network that has no weights for any colour."""
