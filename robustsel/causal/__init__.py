"""Independence tests, the causal search, and rankings by mutual information."""
