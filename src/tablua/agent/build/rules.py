"""What the host accepts from a writer: a feature that can fail, steps that check, and code that is safe."""

from __future__ import annotations

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Set

from jinja2 import nodes

from tablua.agent.build.scaffold import READY_MADE, STEPS, scaffold
from tablua.agent.protocols import WritingError
from tablua.program.edit import EditError, check_syntax
from tablua.program.python import called, imports
from tablua.program.scenarios import Line, runnable, written
from tablua.program.scopes import text_of
from tablua.program.sketch import VALUE
from tablua.program.steps import Step, definitions
from tablua.program.syntax import ParseError, language, lines_of, parse_jinja, parse_python

_ESCAPED = ("escape", "url_for", "len", "int", "float")
_ROUTES = ("route", "get", "post")
_WITH_FLASK = {"flask", "werkzeug", "jinja2", "markupsafe", "itsdangerous", "click", "blinker"}
_TEXT_IN_SQL = re.compile(
    rf"(?is)\s*(insert into|update \S+ set|select\b.*\bfrom|delete from)\b.*['\"]%?{VALUE}%?['\"]"
)
_STORE = re.compile(r"""(?i)([\w-]+\.(?:db|sqlite3?))['"]|create\s+table\s+(?:if\s+not\s+exists\s+)?(\w+)""")


def check(path: str, text: str, app: Mapping[str, str]) -> None:
    """Raises WritingError, with the reason and the remedy, if `text` may not be the app's `path`."""
    try:
        check_syntax(path, text)
    except EditError as error:
        raise WritingError(_with_its_line(str(error), text)) from error
    faults = list(_faults(path, text, app))
    # What the person wrote into their own app is their choice, and may stay.
    allowed = 0 if path not in app or language(path) == "feature" else _count(path, app)
    if len(faults) > allowed:
        raise WritingError(_with_its_line(f"{path}: {faults[0]}.", text))


def check_imports(path: str, text: str, app: Mapping[str, str], installed: Set[str]) -> None:
    """A library that happens to be installed here would pass the scenarios, and be missing elsewhere."""
    if language(path) != "python" or path == STEPS:
        return
    others = _imported(path, text) & installed - sys.stdlib_module_names - _WITH_FLASK
    required = app.get("requirements.txt", "").lower().replace("-", "_")  # as text, since PyYAML gives yaml
    used = (_imported(name, code) for name, code in app.items() if language(name) == "python")
    if unlisted := {name for name in others if name.lower() not in required}.difference(*used):
        raise WritingError(
            f"{path} imports {min(unlisted)}, which the app does not require. "
            "Use only Flask and the standard library."
        )


def _imported(path: str, text: str) -> set[str]:
    try:
        return {dotted.partition(".")[0] for _, dotted in imports(parse_python(path, text), path)}
    except ParseError:
        return set()


def check_storage(old: Mapping[str, str], new: Mapping[str, str]) -> None:
    """A change must go on using the databases and tables that the person's data is in."""
    if lost := _stores(old) - _stores(new):
        raise WritingError(
            f"The person's data is in {min(lost)}, which the code would no longer use. Keep that name."
        )


def _stores(app: Mapping[str, str]) -> set[str]:
    code = "\n".join(text for path, text in app.items() if language(path) == "python")
    return {file or f"the table {table.lower()}" for file, table in _STORE.findall(code)}


def _with_its_line(fault: str, text: str) -> str:
    """The writer is not shown a refused file again, so a line's number alone would tell it nothing."""
    found, lines = re.search(r"\bline (\d+)", fault), lines_of(text)
    line = lines[int(found[1]) - 1].strip() if found and 0 < int(found[1]) <= len(lines) else ""
    return f"{fault.removesuffix('.')}. The line is `{line[:150]}`" if line and line not in fault else fault


def _count(path: str, app: Mapping[str, str]) -> int:
    try:
        return len(list(_faults(path, app[path], app)))
    except ParseError:
        return 0


def _faults(path: str, text: str, app: Mapping[str, str]) -> Iterator[str]:
    if language(path) == "feature":
        yield from _feature_faults(path, text)
    elif language(path) == "html":
        yield from _page_faults(path, text)
    elif path == STEPS:
        yield from _step_faults(parse_python(path, text), app)
    elif language(path) == "python":
        yield from _code_faults(parse_python(path, text))


def lines_of_app(app: Mapping[str, str]) -> list[Line]:
    features = (runnable(path, text) for path, text in app.items() if language(path) == "feature")
    return [line for feature in features for scenario in feature for line in scenario.lines]


def _feature_faults(path: str, text: str) -> Iterator[str]:
    names = Counter(scenario.name for scenario in written(path, text) if not scenario.background)
    runs = runnable(path, text)
    if not runs:
        yield "the feature has no scenario; give it at least one, with a Then line"
    for name, count in names.items():
        if count > 1 or not name:
            yield f"each scenario needs a name of its own, and {name!r} is not one"
    for scenario in runs:
        if not any(line.kind == "then" for line in scenario.lines):
            yield f"the scenario {scenario.name!r} checks nothing; end it with a Then line"
    if len({scenario.number for scenario in runs}) < len(names):
        yield "an outline has no examples, so it would never run; give it some"
    if tag := re.search(r"^\s*(?:@\S+\s+)*(@(?:skip|xfail)\w*)", text, re.MULTILINE):
        yield f"a scenario tagged {tag[1]} would not count; take the tag off"


def _step_faults(module: ast.Module, app: Mapping[str, str]) -> Iterator[str]:
    ready_made = list(definitions(parse_python(READY_MADE, scaffold()[READY_MADE])))
    helpers = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    lines = lines_of_app(app)
    for step in definitions(module):
        name, taken = step.function.name, [line for line in lines if step.takes(line)]
        if not any(isinstance(n, ast.Call | ast.Assert | ast.Raise | ast.Return) for n in _body(step)):
            yield f"the step {name} does nothing and asserts nothing; make it use the browser"
        checking = step.kind == "then" or any(line.kind == "then" for line in taken)
        if checking and not _asserts(step.function, helpers):
            yield f"the step {name} asserts nothing; make it assert what the page shows"
        for line in taken:
            if any(other.takes(line) for other in ready_made):
                yield f"the step {name} would replace the ready-made step for {line.text!r}; leave it out"
    if taken_over := {"app", "client", "browser"} & helpers.keys():
        yield f"{min(taken_over)} is a ready-made fixture; use it, and do not define it"


def _body(step: Step) -> Iterator[ast.AST]:
    return (node for statement in step.function.body for node in ast.walk(statement))


def _asserts(function: ast.AST, helpers: Mapping[str, ast.FunctionDef]) -> bool:
    """Whether the function, or one of the module's that it calls, has a check that can fail."""
    for node in ast.walk(function):
        match node:
            case ast.Assert(test=test) if not _always_true(test):
                return True
            case ast.Raise(exc=error) if error and called(error) != "NotImplementedError":
                return True
            case ast.Call() if called(node) in ("fail", "raises"):
                return True
            case ast.Call(func=ast.Name(id=name)) if name in helpers:
                if _asserts(helpers[name], {other: f for other, f in helpers.items() if other != name}):
                    return True
    return False


def _always_true(test: ast.expr) -> bool:
    match test:
        case ast.BoolOp(op=ast.Or(), values=values):
            return any(map(_always_true, values))
        case ast.Compare(left=left, comparators=[right]) if ast.dump(left) == ast.dump(right):
            return True
        case ast.Tuple() | ast.JoinedStr() | ast.Name(id="browser" | "client" | "app"):
            return True
    return not any(isinstance(node, ast.Name) for node in ast.walk(test))


def _page_faults(path: str, text: str) -> Iterator[str]:
    if not path.endswith((".html", ".htm")):
        yield "Flask escapes only templates that end in .html; name it so"
    page = parse_jinja(path, text)
    for node in page.find_all((nodes.Filter, nodes.ScopedEvalContextModifier)):
        if not isinstance(node, nodes.Filter) or node.name == "safe":
            yield f"line {node.lineno} switches escaping off, so typed text could run as HTML; remove that"


def _code_faults(module: ast.Module) -> Iterator[str]:
    answers = {part for node in ast.walk(module) if _is_route(node) for part in _returned(node)}
    for node in ast.walk(module):
        line = f"line {getattr(node, 'lineno', 1)}"
        if _unescaped(node) or (node in answers and _filled_unescaped(node)):
            yield f"{line} puts text into HTML without escaping; use render_template and a template"
        elif isinstance(node, ast.JoinedStr | ast.BinOp) and _TEXT_IN_SQL.match(text_of(node)):
            yield f"{line} puts text into SQL, where a quote would break it; write ? and pass the value"
        elif isinstance(node, ast.Constant) and re.search(r"(?i)\bdrop\s+table\b", text_of(node)):
            yield f"{line} drops a table, which loses its data; use create table if not exists, or alter table"


def _is_route(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and any(called(d) in _ROUTES for d in node.decorator_list)


def _returned(function: ast.AST) -> Iterator[ast.AST]:
    """Flask sends a route's text as HTML, with or without a status after it."""
    for node in ast.walk(function):
        match node:
            case ast.Return(value=ast.Tuple(elts=[text, *_]) | (ast.expr() as text)):
                yield text


def _unescaped(node: ast.AST) -> bool:
    match node:
        case ast.Call(args=[text, *_]) if called(node) == "Markup":
            return not isinstance(text, ast.Constant)
        case ast.Attribute(attr="autoescape", ctx=ast.Store()):
            return True
        case ast.BinOp(op=ast.Mod(), left=text) | ast.Call(func=ast.Attribute(value=text, attr="format")):
            return _is_html(text_of(text))
    return _filled_unescaped(node) and _is_html(text_of(node))


def _filled_unescaped(node: ast.AST) -> bool:
    """Whether it is an f-string, or a sum of strings, with a value that is not escaped."""
    match node:
        case ast.JoinedStr(values=parts):
            filled = [part.value for part in parts if isinstance(part, ast.FormattedValue)]
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            filled = [part for part in (left, right) if text_of(part) == VALUE]
        case _:
            return False
    return any(called(part) not in _ESCAPED for part in filled)


def _is_html(text: str) -> bool:
    return bool(re.search(r"</\w+>|<(?:br|p|li|td|input)\b", text))
