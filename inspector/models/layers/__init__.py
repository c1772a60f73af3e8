"""Faster stand-ins for torch's layers, and the resamplers that models were published with."""
