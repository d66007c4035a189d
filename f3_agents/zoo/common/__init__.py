"""What the learners share: views, networks, the curriculum and the replay."""
