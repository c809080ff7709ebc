"""The jobs. Each runs the steps from tables to a model or weights, in order."""
