"""Textbook algorithms, each with one small defect that was not made by the demo's edits.

A model wrote them. None is among the demo's own functions.
"""

from typing import NamedTuple

from tablua.demo.bugs import with_answers


class Bug(NamedTuple):
    """`source` works, and has the defect once `right` is replaced by `wrong`."""

    source: str
    right: str
    wrong: str
    inputs: list

    @property
    def broken(self):
        assert self.source.count(self.right) == 1
        return self.source.replace(self.right, self.wrong)

    @property
    def cases(self):
        return list(with_answers(self.source, self.inputs).cases)


GRAPH = {"a": ["b", "c"], "b": ["d"], "c": ["d", "a"], "d": [], "e": ["a"]}
ROADS = {0: {1: 4, 2: 1}, 1: {3: 1}, 2: {1: 2, 3: 7}, 3: {}}

BUGS = {
    "count_ones": Bug(
        """
def count_ones(n):
    ones = 0
    while n:
        n &= n - 1
        ones += 1
    return ones
""",
        "&=",
        "|=",
        [[0], [1], [6], [127], [128], [3005]],
    ),
    "towers": Bug(
        """
def towers(discs, start, goal, spare):
    if discs:
        yield from towers(discs - 1, start, spare, goal)
        yield start, goal
        yield from towers(discs - 1, spare, goal, start)
""",
        "spare, goal, start",
        "goal, spare, start",
        [[0, 1, 3, 2], [1, 1, 3, 2], [2, 1, 3, 2], [4, 2, 1, 3]],
    ),
    "dijkstra": Bug(
        """
import heapq


def distances(roads, start):
    done, queue = {}, [(0, start)]
    while queue:
        far, town = heapq.heappop(queue)
        if town in done:
            continue
        done[town] = far
        for other, length in roads[town].items():
            heapq.heappush(queue, (far + length, other))
    return done
""",
        "far + length",
        "length",
        [[ROADS, 0], [ROADS, 1], [ROADS, 2], [ROADS, 3]],
    ),
    "reachable": Bug(
        """
from collections import deque


def reachable(graph, start):
    seen, queue = {start}, deque([start])
    while queue:
        for other in graph[queue.popleft()]:
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return seen
""",
        "queue.append(other)",
        "queue.append(start)",
        [[GRAPH, start] for start in "abcde"],
    ),
    "merge_sort": Bug(
        """
from heapq import merge


def halves(items):
    return items[: len(items) // 2], items[len(items) // 2 :]


def merge_sort(items):
    if len(items) <= 1:
        return items
    return list(merge(*map(merge_sort, halves(items))))
""",
        "<= 1",
        "== 0",
        [[[]], [[1]], [[2, 1]], [[3, 1, 2, 1]], [list(range(40, 0, -1))]],
    ),
    "knapsack": Bug(
        """
def knapsack(room, items):
    best = [0] * (room + 1)
    for weight, value in items:
        for size in range(room, weight - 1, -1):
            best[size] = max(best[size], best[size - weight] + value)
    return best[room]
""",
        "weight - 1",
        "weight",
        [[3, [[3, 5]]], [5, [[2, 3], [3, 4], [4, 6]]], [0, []], [4000, [[900, 2], [3100, 9], [2000, 7]]]],
    ),
    "subsequence": Bug(
        """
def common_length(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            if x == y:
                table[i][j] = table[i - 1][j - 1] + 1
            else:
                table[i][j] = max(table[i - 1][j], table[i][j - 1])
    return table[-1][-1]
""",
        "table[i - 1][j - 1]",
        "table[i - 1][j]",
        [["", "a"], ["aa", "a"], ["abcde", "ace"], ["banana", "atana"], ["xyz", "zyx"], ["ab", "aabb"]],
    ),
    "sieve": Bug(
        """
def primes(limit):
    found = []
    for n in range(2, limit + 1):
        if all(n % p for p in found):
            found.append(n)
    return found
""",
        "all(",
        "any(",
        [[1], [2], [10], [30], [400]],
    ),
    "postfix": Bug(
        """
import operator

OPERATORS = {"+": operator.add, "-": operator.sub, "/": operator.truediv}


def evaluate(tokens):
    stack = []
    for token in tokens:
        if token in OPERATORS:
            right, left = stack.pop(), stack.pop()
            token = OPERATORS[token](left, right)
        stack.append(token)
    return stack.pop()
""",
        "(left, right)",
        "(right, left)",
        [[[1]], [[1, 2, "+"]], [[5, 2, "-"]], [[9, 1, 3, "+", "/"]]],
    ),
    "newton": Bug(
        """
def root(x, within):
    guess = x
    while abs(guess * guess - x) > within:
        guess = (guess + x / guess) / 2
    return guess
""",
        "guess * guess - x",
        "guess - guess - x",
        [[1.0, 0.1], [2.0, 0.01], [9.0, 0.5], [170.0, 0.03]],
    ),
    "subsets": Bug(
        """
def subsets(items):
    if not items:
        return [[]]
    rest = subsets(items[1:])
    return rest + [[items[0], *subset] for subset in rest]
""",
        "return rest + ",
        "return ",
        [[[]], [[1]], [[1, 2]], [["a", "b", "c"]]],
    ),
    "select": Bug(
        """
def select(items, k):
    pivot = items.pop()
    below = [item for item in items if item < pivot]
    if k < len(below):
        return select(below, k)
    if k == len(below):
        return pivot
    return select([item for item in items if item >= pivot], k - len(below) - 1)
""",
        "k - len(below) - 1",
        "k",
        [[[3], 0], [[3, 1, 2], 2], [[5, 9, 1, 4], 3], [[7, 2, 8, 6], 0], [[4, 8, 6, 2, 5], 3]],
    ),
    "monotone": Bug(
        """
def next_greater(items):
    found, stack = [], []
    for item in reversed(items):
        while stack and stack[-1] <= item:
            stack.pop()
        found.append(stack[-1] if stack else None)
        stack.append(item)
    return found[::-1]
""",
        "stack and stack",
        "stack",
        [[[]], [[1]], [[1, 2]], [[2, 1, 3]], [[4, 4, 1, 5, 2]]],
    ),
    "chunks": Bug(
        """
def chunks(items, size):
    groups, group = [], []
    for item in items:
        group.append(item)
        if len(group) == size:
            groups.append(group)
            group = []
    if group:
        groups.append(group)
    return groups
""",
        "    if group:\n        groups.append(group)\n",
        "",
        [[[], 2], [[1, 2], 2], [[1, 2, 3], 2], [[1], 3], [[1, 2, 3, 4, 5], 1]],
    ),
    "floyd": Bug(
        """
def closure(far):
    size = range(len(far))
    for k in size:
        for i in size:
            for j in size:
                far[i][j] = min(far[i][j], far[i][k] + far[k][j])
    return far
""",
        "far[k][j]",
        "far[j][k]",
        [
            [[[0]]],
            [[[0, 1], [5, 0]]],
            [[[0, 1, 9], [9, 0, 1], [1, 9, 0]]],
            [[[0, 7, 2], [3, 0, 8], [6, 1, 0]]],
        ],
    ),
    "factorial": Bug(
        """
def factorial(n):
    if n == 0:
        return 1
    return n * factorial(n - 1)
""",
        "    if n == 0:\n        return 1\n",
        "",
        [[0], [1], [4], [7]],
    ),
    "mean": Bug(
        """
def mean(items):
    if not items:
        return 0
    return sum(items) / len(items)
""",
        "    if not items:\n        return 0\n",
        "",
        [[[]], [[1]], [[1, 2]], [[3, 4, 8]]],
    ),
    "majority": Bug(
        """
def majority(votes):
    lead, leader = 0, None
    for vote in votes:
        if lead == 0:
            leader = vote
        lead += 1 if vote == leader else -1
    return leader
""",
        "vote == leader",
        "votes == leader",
        [[[]], [[1]], [[1, 2, 1]], [[2, 2, 1]], [[3, 1, 1, 1, 2]], [[5, 5, 5, 4, 4]]],
    ),
}
