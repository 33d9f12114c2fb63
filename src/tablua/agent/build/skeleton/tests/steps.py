"""Steps of this app's own. The ready-made ones are in conftest.py."""
