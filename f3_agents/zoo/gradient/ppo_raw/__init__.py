"""PPO on the observation as the env gives it. Nothing here knows a game, a colour or a level."""
