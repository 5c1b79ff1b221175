"""Calibration of ``cf.fit`` on random problems: ``python -m validation.calibration``."""
