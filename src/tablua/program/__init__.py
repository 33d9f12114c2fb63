"""A program as rows: its files cut into units, the links between them, and the links that lead nowhere."""
