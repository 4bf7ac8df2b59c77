"""Classes, counts and amounts: their likelihoods, their noise, and which rows are errors."""
