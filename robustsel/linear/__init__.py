"""The linear methods under their row weights, and the choice of lambda."""
