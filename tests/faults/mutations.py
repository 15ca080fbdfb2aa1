"""Small faults to plant in Python source, one at a time."""

import ast
import copy
from dataclasses import dataclass

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Div],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
PAIRS = [("min", "max"), ("any", "all"), ("sin", "cos"), ("floor", "ceil"), ("sum", "mean")]
NAMES = {a: b for pair in PAIRS for a, b in (pair, pair[::-1])}


@dataclass(frozen=True)
class Mutation:
    line: int
    before: str
    after: str
    statement: ast.stmt
    """The whole function, or the assignment of a constant, with the fault in it."""


def mutations(source):
    """Every fault in the bodies of functions and in constants, except in what is raised."""
    for unit in _units(ast.parse(source)):
        for index, node in enumerate(_sites(unit)):
            for replacement in _variants(node):
                mutated = copy.deepcopy(unit)
                _Replace(list(_sites(mutated))[index], copy.deepcopy(replacement)).visit(mutated)
                ast.fix_missing_locations(mutated)
                yield Mutation(node.lineno, ast.unparse(node), ast.unparse(replacement), mutated)


def _units(parent):
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from (unit for unit in _units(node) if isinstance(unit, ast.FunctionDef))
        elif isinstance(node, ast.FunctionDef) or _is_constant(node):
            yield node


def _is_constant(node):
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return isinstance(target, ast.Name) and target.id.isupper()


def _sites(node):
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if hasattr(node, "lineno"):
        yield node
    if isinstance(node, ast.FunctionDef):
        children = node.body
    elif isinstance(node, ast.AnnAssign):
        children = [node.value] if node.value else []
    else:
        children = [] if isinstance(node, ast.Raise | ast.JoinedStr) else ast.iter_child_nodes(node)
    for child in children:
        yield from _sites(child)


def _variants(node):
    match node:
        case ast.BinOp(left, ast.MatMult(), right):
            yield _with(node, left=right, right=left)
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign():
            yield from (_with(node, op=other()) for other in OPERATORS.get(type(node.op), []))
        case ast.Compare(ops=ops):
            for index, op in enumerate(ops):
                for other in OPERATORS[type(op)]:
                    yield _with(node, ops=[*ops[:index], other(), *ops[index + 1 :]])
        case ast.UnaryOp(operand=inner) | ast.Attribute(value=inner, attr="T" | "mT"):
            yield inner
        case ast.Call(func=ast.Name(id=name)) if name in NAMES and name != "sum":
            yield _with(node, func=ast.Name(NAMES[name], ast.Load()))
        case ast.Call(func=ast.Attribute(attr=name) as method) if name in NAMES:
            yield _with(node, func=_with(method, attr=NAMES[name]))
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Constant(value=str(value)):
            yield ast.Constant("X" * max(len(value), 1))
        case ast.Raise() | ast.Break() | ast.Continue() | ast.Expr(value=ast.Call()):
            yield ast.Pass()


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


class _Replace(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return ast.copy_location(self.new, node) if node is self.old else self.generic_visit(node)
