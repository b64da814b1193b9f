"""Personal data that has a shape: rules, and the gate that keeps them fast."""
