"""Reruns the experiments of the kRef and HOV³ papers."""
