"""What builds on the joins: labels, stories, assignments, passages and recommendations."""
