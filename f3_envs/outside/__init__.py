"""Games that do not run on our engine: any Gymnasium env, and the ARC toolkit's."""
