"""Programs: a function as a list of ops. Read ir, interpreter, tracer, then gradient."""
