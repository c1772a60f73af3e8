"""A reader for each kind of store. `base` is their interface, and `registry` chooses among them."""
