"""What is proved about a nest: accesses, dependences and floating-point hazards."""
