"""The timeline and its panels, which the Inspect and Dataset tabs share."""
