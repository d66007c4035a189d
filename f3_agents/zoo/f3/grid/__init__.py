"""F3 on games of 64x64 frames. It has three models of a game: cells, induced rules and objects."""
