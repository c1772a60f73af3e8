"""Inspector on one GPU, against the scripts that it replaces. Nothing is downloaded."""
