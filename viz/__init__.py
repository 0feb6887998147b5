"""Pictures of the graph and of its backward pass."""
