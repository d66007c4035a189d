"""F3 on games of 64x64 frames. It has two models of a game: one of cells, and one of objects."""
