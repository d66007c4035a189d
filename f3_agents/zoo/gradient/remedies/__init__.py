"""Methods for generalisation. Each changes one thing in `ppo-raw`."""
