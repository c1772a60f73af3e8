"""What a store's numbers mean: shape, padding, columns and frame rate."""
