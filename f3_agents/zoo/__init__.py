"""The agents that ship with the suite, and the parts that they share."""
