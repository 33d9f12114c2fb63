import pytest

from tablua.agent import WritingError
from tablua.agent.replies import fenced, read_blocks

CODE = "def add(a, b):\n    return a + b\n"


def read_files(reply, known=()):
    return {block.path: block.text for block in read_blocks(reply, known)}


@pytest.mark.parametrize(
    "reply",
    [
        f"calc.py\n```python\n{CODE}```",
        f"The bug is a sign.\n\ncalc.py\n\n```\n{CODE}```\nThat mends it.",
        f"**calc.py**\n```py\n{CODE}```",
        f"### `calc.py`:\n~~~\n{CODE}~~~",
        f"File: calc.py\n````python\n{CODE}````",
        f"1. **Path:** `calc.py`\n```python\n{CODE}```",
        f"Here is the corrected calc.py:\n```python\n{CODE}```",
        f"```python title=calc.py\n{CODE}```",
        f"```python\ncalc.py\n{CODE}```",
        f"```\ncalc.py\n```\n\n```python\n{CODE}```",
        f"\ufeffcalc.py\n```python\n{CODE}```\n".replace("\n", "\r\n"),
        f"<think>\nold.py\n```\nx\n```\n</think>\ncalc.py\n```python\n{CODE}```",
        f"calc.py\n```python\n{CODE}```\n```\n",
        f"```markdown\ncalc.py\n```python\n{CODE}```\n```",
        "- calc.py\n  ```python\n  def add(a, b):\n      return a + b\n  ```",
    ],
)
def test_a_path_and_a_block_are_understood_however_dressed(reply):
    assert read_files(reply, known=["calc.py"]) == {"calc.py": CODE}


@pytest.mark.parametrize(
    "path", ["pkg/__init__.py", "_private.py", "a-b/c.d.js", "größe.py", "Makefile", "path.py"]
)
def test_any_new_path(path):
    assert read_files(f"{path}\n```\n{CODE}```") == {path: CODE}


@pytest.mark.parametrize("inner", ["```\nadd(1, 2)\n```", "```python\nadd(1, 2)\n```"])
def test_a_fence_in_a_docstring_does_not_end_the_file(inner):
    text = f'"""Use:\n\n{inner}\n"""\n{CODE}'
    reply = f"calc.py\n```python\n{text}```\nother.py\n```python\nx = 1\n```"
    assert read_files(reply) == {"calc.py": text, "other.py": "x = 1\n"}
    assert read_files(fenced("calc.py", text)) == {"calc.py": text}


def test_a_unit_is_named_after_its_path():
    assert read_blocks(f"calc.py::Sum.add\n```\n{CODE}```") == [("calc.py", "Sum.add", CODE, True)]


def test_a_block_that_never_closes_is_refused():
    with pytest.raises(WritingError, match="incomplete"):
        read_blocks(f"calc.py\n```python\n{CODE}")


def test_a_command_that_runs_a_file_is_not_that_file():
    assert read_files("Then test calc.py:\n```bash\npytest\n```", ["calc.py"]) == {"": "pytest\n"}


@pytest.mark.parametrize(
    "end", ["This works beca", "other.py\n```", "other.py\n```python\nx = 1", f"calc.py\n```\n{CODE[:20]}"]
)
def test_a_cut_off_reply_keeps_its_complete_blocks(end):
    blocks = read_blocks(f"calc.py\n```python\n{CODE}```\n{end}", cut_off=True)
    assert [(block.path, block.text) for block in blocks] == [("calc.py", CODE)]


@pytest.mark.parametrize(
    "reply",
    [
        f"calc.py\n```python\n{CODE}",
        f"calc.py\n```python\n{CODE}```\nNo, better:\ncalc.py\n```python\nimport oper",
        f"<think>\ncalc.py\n```python\n{CODE}```\nBut wait",
    ],
    ids=["unfinished", "being corrected", "only a thought"],
)
def test_a_cut_off_reply_with_no_settled_file_is_refused(reply):
    with pytest.raises(WritingError, match="cut off"):
        read_blocks(reply, cut_off=True)
