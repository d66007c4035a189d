"""Training under the budget and the hold-out, and selecting the policy to keep."""
