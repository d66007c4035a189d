"""What plays a game: slots, the single and vector envs, snapshots and the compiled-code cache."""
