"""The world of `tablua fix`: a project whose tests must pass."""

from tablua.agent.code.project import Project
from tablua.agent.code.world import CodeWorld

__all__ = ["CodeWorld", "Project"]
