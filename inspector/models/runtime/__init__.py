"""Run models: loading on demand, batching, and the record of what made a result."""
