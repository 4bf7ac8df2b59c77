"""Which terms matter: they compete by marginal likelihood, on a weighted Gram matrix."""
