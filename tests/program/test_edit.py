import pytest

from tablua.program.edit import EditError, check_syntax, edit_unit

CODE = """import os

# Adds.
def add(a, b):
    return a - b


class Box:
    @property
    def size(self):
        return 1

    @size.setter
    def size(self, value): ...

    def name(self):
        return "box"


if __name__ == "__main__":
    add(1, 2)"""
FEATURE = "Feature: A\n\n  @slow\n  Scenario: One\n    Given a\n\n  # Next.\n  Scenario: Two\n    Given b\n"


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_unit_changes(mark, newline):
    text = mark + CODE.replace("\n", newline)
    assert edit_unit("a.py", text, "add", "def add(a, b):\n    return a + b") == text.replace(
        "a - b", "a + b"
    )


@pytest.mark.parametrize("name", ["Box.name", "name"])
def test_a_method_is_indented_but_its_strings_are_not(name):
    names = {}
    exec(edit_unit("a.py", CODE, name, 'def name(self):\n    return """a\nb"""\n'), names)
    assert names["Box"]().name() == "a\nb"


def test_a_shared_name_is_told_apart_by_its_decorator():
    edited = edit_unit("a.py", CODE, "size", "    @property\n    def size(self):\n        return 2\n")
    assert edited == CODE.replace("return 1", "return 2")


def test_new_units_go_above_the_main_block_and_into_their_class():
    edited = edit_unit("a.py", CODE, "one", "def one(): return 1")
    assert edited == CODE.replace("if __name__", "def one(): return 1\n\n\nif __name__")
    edited = edit_unit("a.py", CODE, "Box.one", "def one(self): return 1")
    assert edited == CODE.replace('"box"\n', '"box"\n\n    def one(self): return 1\n')
    assert edit_unit("a.py", "x = 1", "f", "def f(): ...") == "x = 1\n\n\ndef f(): ...\n"


@pytest.mark.parametrize("indent", ["\t", "  "])
def test_a_first_method_takes_the_indent_of_its_class(indent):
    text = f"class A(\n      Base\n):\n{indent}x = 1\n"
    assert edit_unit("a.py", text, "A.f", "def f(self): ...") == f"{text}\n{indent}def f(self): ...\n"


def test_a_new_function_does_not_replace_a_method_of_the_same_name():
    edited = edit_unit("a.py", CODE, "name", "def name(box): ...")
    assert edited == CODE.replace("if __name__", "def name(box): ...\n\n\nif __name__")


def test_a_unit_may_come_with_blank_lines_a_comment_and_a_new_helper():
    source = "  \n# Its name.\n    def name(self): ...\n    def helper(self): ..."
    new = "    # Its name.\n    def name(self): ...\n    def helper(self): ..."
    assert edit_unit("a.py", CODE, "Box.name", source) == CODE.replace(
        '    def name(self):\n        return "box"', new
    )


@pytest.mark.parametrize(
    ("path", "text", "name", "source", "reason"),
    [
        ("a.py", "class A: ...", "A.f", "def f(self): ...", "'A' is on one line"),
        ("a.py", "def f(:", "f", "def f(): ...", "line 1: invalid syntax. The file was so before this edit"),
        ("a.feature", FEATURE, "One", "Scenario: One\nScenario: Two", "comes with 'Two'"),
        ("a.feature", FEATURE, "One", "Scenario: Three", "does not define 'One'"),
    ],
)
def test_an_edit_that_does_not_fit_its_file_is_refused(path, text, name, source, reason):
    with pytest.raises(EditError, match=reason):
        edit_unit(path, text, name, source)


def test_a_scenario_is_a_unit():
    edited = edit_unit("a.feature", FEATURE, "One", "Scenario: One\n  Given c")
    assert edited == FEATURE.replace("  @slow\n", "").replace("Given a", "Given c")


@pytest.mark.parametrize(
    ("name", "source", "reason"),
    [
        ("add", "def add(a, b):\n    return (a +", "line 2 of the new add does not compile"),
        ("add", "def add(a, a): ...", "duplicate (argument|parameter) 'a'"),
        ("add", "def plus(a, b): ...", "does not define 'add'"),
        ("add", "def add(a, b): ...\nclass Box: ...", "comes with 'Box', which the file has already"),
        ("add", "", "does not define 'add'"),
        ("size", "def size(self): ...", "could be Box.size at line 9, Box.size at line 13"),
        ("Bag.size", "def size(self): ...", "has no class 'Bag'"),
    ],
)
def test_a_bad_unit_is_refused_with_the_reason(name, source, reason):
    with pytest.raises(EditError, match=reason):
        edit_unit("a.py", CODE, name, source)


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.py", "\nreturn"), ("a.html", "\n{% if %}"), ("a.feature", "Feature: A\nScenario: B\nGiven a\nOops")],
)
def test_whole_files_are_checked_by_their_own_parser(path, text):
    with pytest.raises(EditError, match=f"{path}, line {len(text.splitlines())}"):
        check_syntax(path, text)
