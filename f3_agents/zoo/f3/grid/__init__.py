"""F3 on games of 64x64 frames. It has two models of a game: induced rules, and objects."""
