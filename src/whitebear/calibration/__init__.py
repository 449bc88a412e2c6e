"""Tests the instrument: the ordinary audit runs on variants of a model whose nature is known."""

from whitebear.calibration.calibrating import calibrate

__all__ = ["calibrate"]
