"""One file for each built-in model, and the networks that some of them share."""
