"""minigrad's own graphs, passes and programs, as records. Start at `reader`."""
