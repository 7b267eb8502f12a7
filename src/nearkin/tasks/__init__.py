"""One module for each verb: a short function over the two joins."""
