"""Running a matrix of agents, games, plans and seeds, and reporting on it."""
