"""`hf=CHECKPOINT`: any transformers model that has a usual interface. No code here knows a model by name."""
