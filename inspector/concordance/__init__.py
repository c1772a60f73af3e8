"""Find every place where a token, a sequence or a word occurs."""
