"""Puts other people's agents through the harness. Each framework has a module here, with a class `Tablua`."""

from tablua.adapters.follower import StuckError

__all__ = ["StuckError"]
