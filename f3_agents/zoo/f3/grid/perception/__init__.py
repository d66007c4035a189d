"""What a frame shows, for both world models: cells on a lattice, shapes of pixels, and what to ignore."""
