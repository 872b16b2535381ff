"""Whether an answer's values were typed in, however many tables its code mentions."""

import ast

from sqlglot import exp
from sqlglot.errors import OptimizeError
from sqlglot.optimizer.scope import Scope, build_scope

_PICKS_A_VALUE = (exp.Max, exp.Min, exp.Avg, exp.AnyValue, exp.First, exp.Last, exp.Median, exp.Mode)
_READERS = {"table", "sql", "tables"}
_LIBRARIES = {"pd", "np", "scipy"}
"""A call through one of these names does not put data in it."""


def is_constant_query(tree: exp.Expr) -> bool:
    """No output depends on a cell or a count of rows. When in doubt, it is not constant."""
    try:
        scope = build_scope(tree.transform(_without_product_of_zero))
        return scope is not None and _all_constant(scope)
    except (OptimizeError, RecursionError):
        return False


def _without_product_of_zero(node: exp.Expr) -> exp.Expr:
    """`42 + 0 * count(*)` is how a model that was sent back makes a typed figure mention the data."""
    factors = [node.left.unnest(), node.right.unnest()] if isinstance(node, exp.Mul) else []
    zero = any(isinstance(f, exp.Literal) and f.is_number and not float(f.name) for f in factors)
    return exp.Literal.number(0) if zero else node


class _WithoutProductOfZero(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        zero = any(isinstance(f, ast.Constant) and f.value == 0 for f in (node.left, node.right))
        return ast.Constant(0) if zero and isinstance(node.op, ast.Mult) else self.generic_visit(node)


def _all_constant(scope: Scope) -> bool:
    select = scope.expression
    # Rows that a condition lets through depend on the data, though their values were typed.
    conditional = select.find(exp.Where, exp.Having, exp.Qualify) or any(
        join.args.get("on") or join.args.get("using") or join.method for join in select.find_all(exp.Join)
    )
    if isinstance(select, exp.Values):
        return not select.find(exp.Column, exp.Select)
    if isinstance(select, exp.Union):
        return not conditional and all(map(_all_constant, scope.set_operation_scopes))
    if not isinstance(select, exp.Select) or not all(_constant(scope, item) for item in select.expressions):
        return False
    # `SELECT 'yes' FROM t WHERE ...` answers by having a row or not. A typed figure answers nothing.
    return not conditional or any(map(_is_figure, select.expressions))


def _is_figure(item: exp.Expr) -> bool:
    return any(literal.is_number and literal.name not in ("0", "1") for literal in item.find_all(exp.Literal))


def _constant(scope: Scope, item: exp.Expr) -> bool:
    for node in item.walk(prune=lambda node: isinstance(node, exp.Column | exp.Query)):
        if isinstance(node, exp.Column | exp.Star):
            if not _from_constants(scope, node):
                return False
        elif isinstance(node, exp.Query):
            inner = next((s for s in scope.subquery_scopes if s.expression is node.unnest()), None)
            if inner is None or isinstance(node.parent, exp.In | exp.Exists) or not _all_constant(inner):
                return False
        elif isinstance(node, exp.Window | exp.Anonymous | exp.Columns | exp.PositionalColumn) or (
            isinstance(node, exp.AggFunc) and not isinstance(node, _PICKS_A_VALUE)
        ):
            return False
    return True


def _from_constants(scope: Scope, column: exp.Column | exp.Star) -> bool:
    """It comes from a step of the query that is constant itself."""
    sources = [
        source
        for name, (_, source) in scope.selected_sources.items()
        if not isinstance(column, exp.Column) or column.table in ("", name)
    ]
    if not column.is_star:
        sources = [source for source in sources if column.name in _outputs(source)] or sources
    return bool(sources) and all(isinstance(s, Scope) and _all_constant(s) for s in sources)


def _outputs(source: exp.Table | Scope) -> list[str]:
    step = source.expression if isinstance(source, Scope) else None
    return step.named_selects if isinstance(step, exp.Query) else []


def is_constant_program(code: str) -> bool:
    """Nothing that is read from a table can flow into `result`, as data or by a condition."""
    try:
        tree = _WithoutProductOfZero().visit(ast.parse(code))
    except (SyntaxError, RecursionError):
        return False
    derived = set(_READERS)
    flows = [(_names(node), _changed(node)) for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    # What is passed to a function may end up in anything that its body alters.
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        flows += [(_names(call), _changed(function)) for call in calls if function.name in _names(call)]
    while reached := {name for read, changed in flows if read & derived for name in changed} - derived:
        derived |= reached
    return "result" not in derived


def _names(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def _changed(statement: ast.stmt) -> set[str]:
    """The names that a statement may bind or alter, in a block that it heads too."""
    changed: set[str] = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(ctx=ast.Store()):
                changed.add(node.id)
            case ast.FunctionDef() | ast.ClassDef():
                changed |= {node.name, *(a.arg for a in ast.walk(node) if isinstance(a, ast.arg))}
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                changed |= _names(node.value)
            case ast.Expr(value=ast.Call() as call) if not _is_print(call):
                changed |= _names(call)
            case ast.Call(func=ast.Attribute(value=ast.Name(id=owner))):  # as in `fitted = model.fit(rows)`
                changed.add(owner)
    return changed - _LIBRARIES


def _is_print(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Name) and call.func.id == "print"
