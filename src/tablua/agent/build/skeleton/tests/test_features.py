"""Every scenario under features/, as a test."""

from pytest_bdd import scenarios
from steps import *  # noqa: F403

scenarios("../features")
