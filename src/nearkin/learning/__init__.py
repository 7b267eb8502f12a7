"""What is learned from vectors: labels from examples, and stories from the graph of neighbours."""
