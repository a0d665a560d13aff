"""The ways to change a nest, one in each file."""
