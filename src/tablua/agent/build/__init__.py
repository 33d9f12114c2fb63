"""The world of `tablua build`: from an ask to a working web app."""
