"""Small projects with seeded bugs, for the benchmark of `tablua fix`. Each can be mended by its `cures`."""

from pathlib import Path
from typing import NamedTuple


class Project(NamedTuple):
    name: str
    files: dict[str, str]
    tests: list[str]  # each an expression that must be true
    cures: dict[str, str]  # the faulty text, and the right one: never shown to a model

    def write(self, folder: Path, cured: bool = False) -> None:
        folder.mkdir(parents=True)
        for path, text in self.files.items():
            for wrong, right in self.cures.items() if cured else ():
                text = text.replace(wrong, right)
            (folder / path).write_text(text.lstrip())
        tests = "".join(f"\n\ndef test_{n}():\n    assert {test}\n" for n, test in enumerate(self.tests, 1))
        (folder / f"test_{self.name}.py").write_text(f"from {self.name} import *\n{tests}")


def project(name: str, source: str, tests: list[str], cures: dict[str, str], **others: str) -> Project:
    files = {name: source, **others}
    return Project(name, {f"{module}.py": text for module, text in files.items()}, tests, cures)


PROJECTS = [
    project(
        "stats",
        """
def mean(values):
    return sum(values) / (len(values) + 1)


def spread(values):
    return max(values) - min(values)
""",
        ["mean([2, 4]) == 3", "spread([1, 5]) == 4"],
        {"(len(values) + 1)": "len(values)"},
    ),
    project(
        "leap",
        """
def is_leap(year):
    return year % 4 == 0 and year % 100 != 0
""",
        ["is_leap(2024)", "not is_leap(1900)", "is_leap(2000)"],
        {"year % 100 != 0": "(year % 100 != 0 or year % 400 == 0)"},
    ),
    project(
        "circle",
        """
def area(radius):
    return math.pi * radius**2
""",
        ["round(area(2), 2) == 12.57"],
        {"def area": "import math\n\n\ndef area"},
    ),
    project(
        "greet",
        """
def greet(name)
    return f"Hello, {name}!"
""",
        ["greet('you') == 'Hello, you!'"],
        {"(name)\n": "(name):\n"},
    ),
    project(
        "words",
        """
def count_words(text):
    counts = {}
    for word in text.split():
        counts[word] += 1
    return counts
""",
        ["count_words('a b a') == {'a': 2, 'b': 1}", "count_words('') == {}"],
        {"+= 1": "= counts.get(word, 0) + 1"},
    ),
    project(
        "basket",
        """
def add_item(item, items=[]):
    items.append(item)
    return items
""",
        ["add_item(1) == [1]", "add_item(2) == [2]", "add_item(3, [1]) == [1, 3]"],
        {"items=[]):": "items=None):\n    items = items or []"},
    ),
    project(
        "search",
        """
def find(items, wanted):
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] == wanted:
            return middle
        if items[middle] < wanted:
            low = middle
        else:
            high = middle
    return -1
""",
        ["find([1, 3, 5], 3) == 1", "find([1, 3, 5], 6) == -1"],
        {"low = middle": "low = middle + 1"},
    ),
    project(
        "degrees",
        """
def to_fahrenheit(celsius):
    return celsius * 9 / 5 - 32


def to_celsius(fahrenheit):
    return (fahrenheit - 32) * 9 / 5
""",
        ["to_fahrenheit(100) == 212", "to_celsius(212) == 100"],
        {"5 - 32": "5 + 32", "32) * 9 / 5": "32) * 5 / 9"},
    ),
    project(
        "shop",
        """
from prices import discounted


def total(prices, percent):
    return sum(discounted(price, percent) for price in prices)
""",
        ["total([100, 50], 10) == 135", "discounted(200, 50) == 100"],
        {"price * percent": "price * percent / 100"},
        prices="""
def discounted(price, percent):
    return price - price * percent
""",
    ),
    project(
        "palindrome",
        """
def is_palindrome(text):
    letters = [c for c in text if c.isalpha()]
    return letters == letters[::-1]
""",
        ["is_palindrome('Never odd or even')", "not is_palindrome('table')"],
        {"[c for": "[c.lower() for"},
    ),
    project(
        "chunks",
        """
def chunks(items, size):
    return [items[i : i + size] for i in range(0, len(items) - size, size)]
""",
        ["chunks([1, 2, 3, 4], 2) == [[1, 2], [3, 4]]", "chunks([1, 2, 3], 2) == [[1, 2], [3]]"],
        {"len(items) - size": "len(items)"},
    ),
    project(
        "stack",
        """
class Stack:
    def __init__(self, *items):
        self.items = list(items)

    def pop(self):
        return self.items.pop(0)

    def size(self):
        return len(self.items)
""",
        ["Stack(1, 2, 3).pop() == 3", "Stack(1, 2).size() == 2"],
        {"pop(0)": "pop()"},
    ),
    project(
        "numbers_kit",
        """
def double(x):
    return 2 * x
""",
        ["double(2) == 4", "factorial(5) == 120", "factorial(0) == 1"],
        {"def double": "from math import factorial\n\n\ndef double"},
    ),
    project(
        "fizz",
        """
def fizzbuzz(n):
    if n % 3 == 0:
        return "Fizz"
    if n % 5 == 0:
        return "Buzz"
    if n % 15 == 0:
        return "FizzBuzz"
    return str(n)
""",
        ["fizzbuzz(15) == 'FizzBuzz'", "fizzbuzz(9) == 'Fizz'", "fizzbuzz(7) == '7'"],
        {"n % 3 == 0": "n % 3 == 0 and n % 5", "n % 5 == 0": "n % 5 == 0 and n % 3"},
    ),
    project(
        "clock",
        """
def as_clock(seconds):
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes}:{seconds}"
""",
        ["as_clock(125) == '2:05'", "as_clock(90) == '1:30'"],
        {"{seconds}": "{seconds:02}"},
    ),
    project(
        "scores",
        """
from parsing import parse


def best(lines):
    return max(map(parse, lines), key=lambda row: row[1])[0]
""",
        ["parse('red,9') == ('red', 9)", "best(['red,9', 'blue,10']) == 'blue'"],
        {"name, points\n": "name, int(points)\n"},
        parsing="""
def parse(line):
    name, points = line.split(",")
    return name, points
""",
    ),
]
