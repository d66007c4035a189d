"""Playing a run's tests, keeping the episodes, and the table of scores that all figures are read from."""
