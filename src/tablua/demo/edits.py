"""The kinds of edit. Each gives the texts that could stand in place of one node."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations, pairwise, product

from tablua.demo.code import Code, Edit, Site

Texts = Iterator[str]

# Words that are mistaken for one another.
_FAMILIES = [
    family.split(",")
    for family in (
        *("+,-,*,//,/,%", "**,*", "&,|,^", "<<,>>", "<,<=,>,>=,==,!=", "in,not in", "is,is not,==,!="),
        *("min,max", "any,all", "sum,len", "int,round,float", "sorted,reversed", "floor,ceil", "lower,upper"),
        *("append,extend", "append,appendleft", "pop,popleft", "add,update", "keys,values,items"),
        *("startswith,endswith", "strip,lstrip,rstrip", "find,rfind", "bisect_left,bisect_right"),
    )
]
_SMALL = ("not {}", "{} <= 1", "len({}) <= 1")
_ANSWERS = ("{}", "0", "1", "[]", "None", "-1")
_WHOLE_VALUES = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Yield)
_COMPUTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp)


def comparison(code: Code, site: Site) -> Texts:
    """Change a comparison, such as < to <=."""
    if isinstance(node := site.node, ast.Compare):
        words = [code.operand(node.left)]
        for op, right in zip(node.ops, node.comparators, strict=True):
            words += [_symbol(op), code.operand(right)]
        for i in range(1, len(words), 2):
            yield from (" ".join([*words[:i], other, *words[i + 1 :]]) for other in _rivals(words[i]))


def operator(code: Code, site: Site) -> Texts:
    """Change an operator or a built-in, such as + to -, or min to max."""
    match site.node:
        case ast.BinOp(left, op, right):
            for other in _rivals(_symbol(op)):
                yield f"{code.operand(left)} {other} {code.operand(right)}"
        case ast.AugAssign(target, op, value):
            for other in [*_rivals(_symbol(op)), ""]:
                yield f"{code.text(target)} {other}= {_value(code, value)}"
        case ast.Assign([ast.Name() | ast.Subscript() | ast.Attribute() as target], value):
            yield f"{code.text(target)} += {_value(code, value)}"
        case ast.BoolOp(op, values):
            yield (" or " if isinstance(op, ast.And) else " and ").join(map(code.operand, values))
        case ast.UnaryOp(ast.USub(), value):
            yield code.text(value)
        case ast.Name(name, ast.Load()) if site.field == "func":
            yield from _rivals(name)
        case ast.Attribute(value, name):
            yield from (f"{code.operand(value)}.{other}" for other in _rivals(name))


def off_by_one(code: Code, site: Site) -> Texts:
    """Make a number, an index or a bound one more or one less."""
    match node := site.node:
        case ast.Constant(bool(truth)):
            yield str(not truth)
        case ast.Constant(int(number) | float(number)):
            yield from (str(number + 1), str(number - 1))
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(1)):
            yield code.text(left)
        case ast.expr() if _is_value(site) and isinstance(node, _COMPUTED) and site.field != "test":
            yield from (f"{code.operand(node)} {sign} 1" for sign in "+-")


def variable(code: Code, site: Site) -> Texts:
    """Use another variable or attribute."""
    match site.node:
        case ast.Name(name) if name in site.names or _is_value(site):
            yield from (other for other in site.names if other != name)
        case ast.Attribute(value, name) if site.field != "func":
            yield from (f"{code.operand(value)}.{other}" for other in code.attributes if other != name)


def swap(code: Code, site: Site) -> Texts:
    """Swap two arguments, operands, indices or branches."""
    match node := site.node:
        case ast.Call(args=parts) | ast.Tuple(parts) | ast.List(parts):
            yield from (code.swapped(node, *two) for two in combinations(parts[:6], 2))
        case ast.BinOp(left, op, right):
            yield f"{code.operand(right)} {_symbol(op)} {code.operand(left)}"
        case ast.BoolOp(values=parts):
            yield from (code.swapped(node, *two) for two in pairwise(parts))
        case ast.IfExp(_, one, other) | ast.Subscript(ast.Subscript(slice=one), other):
            yield code.swapped(node, one, other)
        case ast.Subscript(value, ast.Slice(lower, upper, None)):
            start, stop = (code.text(bound) if bound else "" for bound in (lower, upper))
            yield f"{code.operand(value)}[{stop}:{start}]"


def condition(code: Code, site: Site) -> Texts:
    """Negate a condition, drop a part of it, or add a check for an empty value."""
    node, whole = site.node, site.field in ("test", "ifs")
    match node:
        case ast.UnaryOp(ast.Not(), value):
            yield code.text(value)
        case ast.BoolOp(op, values):
            joint = " and " if isinstance(op, ast.And) else " or "
            yield from (joint.join(code.operand(v) for v in values if v is not left) for left in values)
        case ast.expr() if whole or isinstance(site.parent, ast.BoolOp):
            yield f"not {code.operand(node)}"
    if whole and isinstance(node, ast.expr):
        for name in site.names:
            yield from (f"{name} and {code.operand(node)}", f"not {name} or {code.operand(node)}")
    elif isinstance(site.parent, ast.Return) and isinstance(node, ast.Constant) and node.value is True:
        yield from (f"{name} == 0" for name in site.names)


def expression(code: Code, site: Site) -> Texts:
    """Take a part of an expression for the whole, or put more round a value."""
    node = site.node
    if not isinstance(node, ast.expr) or not _is_value(site):
        return
    this = code.operand(node)
    match node:
        case ast.BinOp(left, _, right):
            yield from (code.text(left), code.text(right))
        case ast.Call(ast.Attribute(value), args):
            yield from map(code.text, [value, *args])
        case ast.Call(args=args):
            yield from map(code.text, args)
        case ast.Subscript(value):
            yield code.text(value)
        case ast.List([]):
            yield from (f"[{item}]" for item in ("[]", *site.names))
    if isinstance(node, ast.Name) and isinstance(site.parent, ast.Call | ast.For | ast.comprehension):
        yield from (f"{this}[1:]", f"{this}[:-1]", f"{this}[:]")
        if site.field == "iter":
            yield from (f"{this}[{name}:]" for name in site.names)
    if isinstance(node, ast.Name) and isinstance(site.parent, ast.BinOp | ast.Compare):
        yield f"{this} * {this}"
    if isinstance(node, ast.Constant | ast.Subscript | ast.Call) and not isinstance(site.parent, ast.Expr):
        yield from site.names
    if isinstance(node, _COMPUTED) and isinstance(site.parent, _WHOLE_VALUES):
        yield from (f"abs({this})", f"max(0, {this})")
        if isinstance(site.parent, ast.Assign):
            yield from (f"{pick}({code.text(site.parent.targets[0])}, {this})" for pick in ("max", "min"))
    if isinstance(site.parent, (*_WHOLE_VALUES, ast.Tuple)) or site.field == "args":
        for name in site.names:
            yield from (f"{name} + {this}", f"{this} - {name}")


def insert(code: Code, site: Site) -> Texts:
    """Add what is missing: a base case, an if before a call, or a statement that collects a value."""
    node, parent = site.node, site.parent
    if not isinstance(node, ast.stmt):
        return
    this, outer = code.text(node), code.indent(node)
    inner = outer + ("\t" if "\t" in outer else "    ")
    if isinstance(parent, ast.FunctionDef) and node is _first_statement(parent):
        for test, value, name in product(_SMALL, _ANSWERS, [arg.arg for arg in parent.args.args]):
            yield f"if {test.format(name)}:\n{inner}return {value.format(name)}\n{outer}{this}"
    match node:
        case ast.Expr(ast.Call(ast.Attribute(holder), args)):
            tests = [f"{code.operand(arg)} not in {code.operand(holder)}" for arg in args[:1]]
            yield from (f"if {test}:\n{inner}{this}" for test in (*tests, *site.names))
    last = node is getattr(parent, site.field)[-1] and not isinstance(node, ast.Return)
    for name, (collection, method) in product(site.names, code.collections.items()):
        if collection in site.names and name != collection and not this.startswith("elif"):
            added = f"{collection}.{method}({name})"
            yield f"{added}\n{outer}{this}"
            if last:
                yield f"{this}\n{outer}{added}"


def statement(code: Code, site: Site) -> Texts:
    """Remove a statement, move it out of its block, or change its keyword."""
    match node := site.node:
        case ast.Break() | ast.Continue():
            yield from ("pass", "continue" if isinstance(node, ast.Break) else "break")
        case ast.Assign() | ast.AugAssign() | ast.Return():
            yield "pass"
        case ast.Expr(value):
            yield from ("pass", f"return {code.text(value)}")
        case ast.If(orelse=[]) if code.text(node).startswith("if"):
            yield "while" + code.text(node).removeprefix("if")
        case ast.While():
            yield "if" + code.text(node).removeprefix("while")
    if isinstance(node, ast.For | ast.While | ast.If) and not node.orelse and len(node.body) > 1:
        text, last = code.text(node), node.body[-1]
        if "\n" not in code.text(last):
            yield text.removesuffix(code.indent(last) + code.text(last)) + code.indent(node) + code.text(last)


KINDS: dict[str, Callable[[Code, Site], Texts]] = {
    kind.__name__: kind
    for kind in (comparison, operator, off_by_one, variable, swap, condition, insert, expression, statement)
}


@lru_cache(maxsize=256)
def edits(source: str) -> dict[str, tuple[Edit, ...]]:
    """Every edit of each kind: each place's first guess, from the top down, then each one's second, and so on."""
    code, found = Code(source), {}
    for name, kind in KINDS.items():
        guesses = [
            (rank, code.edit(site, text))
            for site in code.sites
            for rank, text in enumerate(kind(code, site))
            if text != code.text(site.node)
        ]
        found[name] = tuple(dict.fromkeys(edit for _, edit in sorted(guesses, key=lambda guess: guess[0])))
    found["statement"] += tuple(_reordered(code))
    return found


def _reordered(code: Code) -> Iterator[Edit]:
    """Each statement in a function, changing places with the next."""
    for site in code.sites:
        if isinstance(node := site.node, ast.stmt) and site.names:
            block = getattr(site.parent, site.field)
            if node is not block[-1]:
                after = block[block.index(node) + 1]
                yield code.edit(site, f"{code.text(after)}\n{code.indent(node)}{code.text(node)}", after)


def _first_statement(function: ast.FunctionDef) -> ast.stmt:
    return function.body[0 if ast.get_docstring(function) is None else 1]


def _symbol(op: ast.operator | ast.cmpop) -> str:
    blank = ast.Name("")
    node = ast.Compare(blank, [op], [blank]) if isinstance(op, ast.cmpop) else ast.BinOp(blank, op, blank)
    return ast.unparse(node).strip()


def _rivals(word: str) -> list[str]:
    return [other for family in _FAMILIES if word in family for other in family if other != word]


def _value(code: Code, node: ast.expr) -> str:
    return code.operand(node) if "\n" in code.text(node) else code.text(node)


def _is_value(site: Site) -> bool:
    """Whether the node is read for its own sake: not assigned to, called, indexed or asked for an attribute."""
    stored = not isinstance(getattr(site.node, "ctx", ast.Load()), ast.Load)
    holder = site.field == "value" and isinstance(site.parent, ast.Subscript | ast.Attribute)
    return not (stored or holder or site.field == "func" or isinstance(site.node, ast.Slice | ast.Starred))
