"""Choosing how to run a plan on given points."""

from scipy import sparse

from kernelkit.formula.affine import Affine
from kernelkit.formula.program import Program
from kernelkit.gram.backends.cpu.fused import FusedGram
from kernelkit.gram.backends.cpu.generate import can_compile
from kernelkit.gram.backends.tiled import TiledGram
from kernelkit.gram.operators.linear import LinearGram
from kernelkit.gram.operators.planned import PlannedGram
from kernelkit.gram.operators.summed import SummedGram
from kernelkit.gram.plan import Metric, Plan, Primitive
from kernelkit.gram.points import Points
from kernelkit.tuning import (
    FUSED_FEW_ROWS,
    FUSED_FEW_ROWS_FACTOR,
    FUSED_FORMULA_COLUMNS,
    FUSED_FROM,
    FUSED_LOOP_STEPS,
    FUSED_MOST_STEPS,
)


def bind(plan: Plan, left: Points, right: Points | None = None) -> PlannedGram:
    """The Gram operator of `plan` between two sets of points, or of one set with itself."""
    right = left if right is None else right
    if right is not left:
        left.reference = right
    shared = left.table.shared
    if shared is not None and shared is right.table.shared and not plan.is_linear:
        known = [shared.operator(primitive, left, right) for primitive in plan.primitives]
        if any(known):
            sources = zip(known, plan.primitives, strict=True)
            return TiledGram(plan, left, right, [s or _source(p, left, right) for s, p in sources])
    small = _work(plan, left, right) < FUSED_FROM
    gram = TiledGram(plan, left, right) if small else _bind_large(plan, left, right)
    return LinearGram(plan, left, right, gram) if plan.is_linear else gram


def _work(plan: Plan, left: Points, right: Points) -> float:
    width, dense = 0, True
    for primitive in plan.primitives:
        x, y = left.features(primitive), right.features(primitive)
        both_sparse = sparse.issparse(x) and sparse.issparse(y)
        width = max(width, min(x.shape[1], x.nnz + y.nnz) if both_sparse else x.shape[1])
        dense &= not (sparse.issparse(x) or sparse.issparse(y))
    work = len(left) * len(right) * (width + FUSED_FORMULA_COLUMNS) if plan.primitives else 0
    has_few_rows = dense and min(len(left), len(right)) <= FUSED_FEW_ROWS
    return work / FUSED_FEW_ROWS_FACTOR if has_few_rows else work


def _bind_large(plan: Plan, left: Points, right: Points) -> PlannedGram:
    whole = _fuses(plan) and len(plan.program.steps) <= FUSED_LOOP_STEPS
    if whole or len(plan.affine.terms) < 2:
        return _bind_part(plan, left, right)
    parts = [_bind_part(part, left, right) for part in _split(plan.affine)]
    return SummedGram(plan, left, right, parts)


def _bind_part(plan: Plan, left: Points, right: Points) -> PlannedGram:
    if _fuses(plan):
        return FusedGram(plan, left, right)
    return TiledGram(plan, left, right, [_source(each, left, right) for each in plan.primitives])


def _source(primitive: Primitive, left: Points, right: Points) -> FusedGram | None:
    if isinstance(primitive.measure, Metric):
        return FusedGram(Plan(primitive()), left, right, checked=False)
    return None


def _fuses(plan: Plan) -> bool:
    return (
        bool(plan.primitives)
        and not plan.opaque
        and len(plan.program.steps) <= FUSED_MOST_STEPS
        and can_compile(plan.program)
    )


def _split(total: Affine) -> list[Plan]:
    """Cut a sum into short ones whose terms have one shape, so that few loops are compiled."""
    by_shape: dict[object, Affine] = {}
    for weight, term in total.terms:
        by_shape.setdefault(Program.of(term).steps, Affine(0.0, [])).terms.append((weight, term))
    parts = []
    for alike in by_shape.values():
        count = max(1, FUSED_LOOP_STEPS // (len(Program.of(alike.terms[0][1]).steps) + 3))
        parts += [alike.terms[start : start + count] for start in range(0, len(alike.terms), count)]
    return [
        Plan(Affine(0.0 if number else total.constant, terms).expression())
        for number, terms in enumerate(parts)
    ]
