"""A team's own models: finding them, and running them like the built-in ones."""
