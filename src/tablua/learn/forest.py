"""Boosted trees, all evaluated at once in a few operations on Python's big integers.

This is QuickScorer (Lucchese and others, 2015). Every leaf is a bit. Each of a row's cells rules out the leaves
left of the splits that it passes, and the first leaf that remains in each tree is the one the row reaches.
So ranking needs no numeric library, and takes microseconds.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_DIGITS = 10  # a leaf's value is held in this many binary digits, one integer for each


class Forest:
    def __init__(self, ruled_out: list[int], starts: int, digits: list[int], low: float, unit: float) -> None:
        self.ruled_out, self.starts, self.digits, self.low, self.unit = ruled_out, starts, digits, low, unit

    @classmethod
    def compile(
        cls, trees: Sequence[Mapping[str, Any]], inputs: Mapping[int, tuple[int, int]], weight: float
    ) -> Forest:
        """From LightGBM's trees over `inputs`, with their sum scaled by `weight`."""
        leaves: list[float] = []
        splits: dict[int, list[tuple[float, int]]] = {}

        def walk(node: Mapping[str, Any]) -> None:
            if "split_feature" not in node:
                leaves.append(node["leaf_value"] * weight)
                return
            first = len(leaves)
            walk(node["left_child"])
            left = (1 << len(leaves)) - (1 << first)
            splits.setdefault(node["split_feature"], []).append((node["threshold"], left))
            walk(node["right_child"])

        starts = 0
        for tree in trees:
            starts |= 1 << len(leaves)
            walk(tree["tree_structure"])
        ruled_out = [0] * (max(inputs) + 1)
        for cell, (feature, value) in inputs.items():
            for threshold, left in splits.get(feature, ()):
                if value > threshold:
                    ruled_out[cell] |= left

        low = min(leaves)
        unit = (max(leaves) - low) / (2**_DIGITS - 1) or 1.0
        levels = [round((leaf - low) / unit) for leaf in leaves]
        digits = [sum((level >> d & 1) << i for i, level in enumerate(levels)) for d in range(_DIGITS)]
        return cls(ruled_out, starts, digits[::-1], low * len(trees), unit)

    def logits(self, shared: Sequence[int], each: Sequence[Sequence[int]]) -> list[float]:
        common, found = self._rule_out(0, shared), []
        for cells in each:
            gone = self._rule_out(common, cells)
            reached = (gone + self.starts) & ~gone  # adding one carries to each tree's first clear bit
            total = 0
            for digit in self.digits:
                total += total + (reached & digit).bit_count()
            found.append(self.low + total * self.unit)
        return found

    def _rule_out(self, gone: int, cells: Sequence[int]) -> int:
        ruled_out, known = self.ruled_out, len(self.ruled_out)
        for cell in cells:
            if cell < known and ruled_out[cell]:
                gone |= ruled_out[cell]
        return gone

    def plain(self) -> list[Any]:
        masks = [[f"{mask:x}" for mask in masks] for masks in (self.ruled_out, [self.starts], self.digits)]
        return [*masks, self.low, self.unit]

    @classmethod
    def restore(cls, plain: list[Any]) -> Forest:
        ruled_out, [starts], digits = ([int(mask, 16) for mask in masks] for masks in plain[:3])
        return cls(ruled_out, starts, digits, *plain[3:])
