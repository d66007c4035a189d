"""The learners that follow gradients."""
