"""Kernel matrices, the SMO driver, tuning and bagging."""
