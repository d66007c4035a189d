"""What is saved: records, policy files, run folders and the shipped policies."""
