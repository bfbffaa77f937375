"""Records for the learners that take a kernel."""

from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.data.labels import feature_names
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundRows
from kernelkit.learners.kernel_pca import KernelPCA
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.learners.nystroem import Nystroem
from kernelkit.learners.one_class import OneClassSVM
from kernelkit.learners.svc import SVC
from kernelkit.learners.svr import SVR
from kernelkit.model.expansion import Expansion
from kernelkit.storage import functions
from kernelkit.storage.estimators import State, estimator, public
from kernelkit.storage.fields import FLAG, NUMBER, Fields, is_one_of
from kernelkit.storage.functions import Domain
from kernelkit.storage.tree import Group, Record


def _learner(tag: str, kind: type, parameters: str, plain: str, write: Any, read: Any) -> Record:
    """`plain` lists the attributes that are fields as they stand, and `write` gives the rest."""

    def write_fit(state: State) -> dict[str, Any]:
        names, _ = state.pop("_columns")
        state.pop("feature_names_in_", None)
        function = state.pop("_expansion")
        return {
            **public(state, f"kernel n_features_in {plain}"),
            "feature_names": None if names is None else list(names),
            "function": functions.function_fields(function),
            **write(state, function),
        }

    def read_fit(fit: Fields, model: Any) -> State:
        kernel, width = fit.take("kernel", Kernel), int(fit.whole("n_features_in", 1))
        fit.require(kernel._is_resolved, "kernel", "be resolved")
        names = (
            None if fit.is_null("feature_names") else tuple(fit.items("feature_names", str, int))
        )
        fit.require(names is None or len(names) == width, "feature_names", "name each column")
        domain = Domain(kernel, width, names)
        function = functions.read_function(fit.group("function"), domain)
        bound, used = function.bound, None
        if isinstance(bound, BoundRows):
            used = kernel._columns_used(bound.points.table)
        state = {"kernel_": kernel, "n_features_in_": width, "_columns": (names, used)}
        if (texts := feature_names(names)) is not None:
            state["feature_names_in_"] = texts
        return state | {"_expansion": function} | read(fit, domain, function)  # type: ignore[no-any-return]

    shared = f"kernel {parameters} indefinite progress backend"
    return estimator(tag, kind, shared, "kernel_", write_fit, read_fit)


def _users_rows(fit: Fields, name: str, count: int, domain: Domain) -> Any:
    shape = (0, 0) if domain.precomputed else (count, domain.width)
    return fit.array(name, "float64 object", *shape, or_sparse=True)


def _anchors_at(function: Expansion, support: Any) -> Any:
    """The anchors that came from these training rows, if there is one of numbers for each."""
    if not isinstance(function.bound, BoundRows):
        return None
    table = function.bound.points.table
    if table.other or not np.array_equal(np.sort(table.origins), np.sort(support)):
        return None
    return table.values[table.origins.argsort()[support.argsort().argsort()]]


def _are_identical(first: Any, second: Any) -> bool:
    if sparse.issparse(first):
        parts = ("data", "indices", "indptr")
        return all(np.array_equal(getattr(first, p), getattr(second, p, ())) for p in parts)
    return bool(first.dtype == second.dtype and np.array_equal(first, second, equal_nan=True))


def _write_machine(state: State, function: Expansion) -> dict[str, Any]:
    # As a rule the support vectors are the anchors in another order, and half of the model.
    vectors, anchors = state.pop("support_vectors_"), _anchors_at(function, state["support_"])
    return {
        **public(state, "support n_support dual_coef intercept objective converged n_iter"),
        "support_vectors": None
        if anchors is not None and _are_identical(anchors, vectors)
        else vectors,
        "n_rows": int(state.pop("shape_fit_")[0]),
        "baseline": functions.baseline_fields(state.pop("_baseline")),
    }


def _read_machine(fit: Fields, domain: Domain, function: Expansion, classes: int = 1) -> State:
    pairs, rows = max(1, classes * (classes - 1) // 2), fit.whole("n_rows", 1)
    fit.require(len(function.intercept) == pairs, "function", f"have {pairs} outputs")
    support, counts = fit.indices("support", None, rows), fit.indices("n_support", classes)
    fit.require(sum(counts.tolist()) == len(support), "n_support", f"add up to {len(support)}")
    if fit.is_null("support_vectors"):
        vectors = _anchors_at(function, support)
        fit.require(vectors is not None, "support", "be the positions of the anchors")
    else:
        vectors = _users_rows(fit, "support_vectors", len(support), domain)
    return {
        "support_": support,
        "support_vectors_": vectors,
        "n_support_": counts,
        "dual_coef_": fit.floats("dual_coef", max(1, classes - 1), len(support)),
        "intercept_": fit.floats("intercept", pairs),
        "objective_": fit.array("objective", "float64", pairs),
        "converged_": fit.take("converged", *FLAG),
        "n_iter_": fit.whole("n_iter") if classes == 1 else fit.indices("n_iter", pairs),
        "shape_fit_": (rows, domain.width),
        "_baseline": functions.read_baseline(fit.group("baseline"), domain, function),
    }


def _read_svc(fit: Fields, domain: Domain, function: Expansion) -> State:
    classes = fit.array("classes", "", None)
    if classes.dtype == object:
        alike = (all(is_one_of(c, kinds) for c in classes) for kinds in [(str,), NUMBER + FLAG])
        fit.require(any(alike), "classes", "be all strings or all numbers")
    ascending = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
    fit.require(ascending, "classes", "be two or more, in ascending order")
    own = {"classes_": classes, "class_weight_": fit.floats("class_weight", len(classes))}
    return own | _read_machine(fit, domain, function, len(classes))


def _read_one_class(fit: Fields, domain: Domain, function: Expansion) -> State:
    return {"offset_": fit.floats("offset", 1)} | _read_machine(fit, domain, function)


def _write_landmarks(state: State, function: Expansion) -> dict[str, Any]:
    if "landmarks_" not in state:
        return {"landmarks": None}
    return {
        "landmarks": Group(rows=state.pop("landmarks_"), indices=state.pop("landmark_indices_"))
    }


def _read_landmarks(fit: Fields, domain: Domain, function: Expansion) -> tuple[State, int | None]:
    """The attributes of a fit at low rank, and the number of landmarks, if it is one."""
    if fit.is_null("landmarks"):
        return {}, None
    fields = fit.group("landmarks")
    indices = fields.indices("indices", None)
    count = len(indices)
    rows = _users_rows(fields, "rows", count, domain)
    return {"landmarks_": rows, "landmark_indices_": indices}, count


def _write_ridge(state: State, function: Expansion) -> dict[str, Any]:
    baseline = functions.baseline_fields(state.pop("_baseline"))
    return _write_landmarks(state, function) | {"baseline": baseline}


def _read_ridge(fit: Fields, domain: Domain, function: Expansion) -> State:
    (state, count), targets = _read_landmarks(fit, domain, function), len(function.intercept)
    if isinstance(fit.left.get("intercept"), float):  # y was a vector
        intercept, dual = fit.take("intercept"), fit.floats("dual_coef", count)
        fit.require(np.isfinite(intercept), "intercept", "be finite")
        fit.require(targets == 1, "function", "have one output")
    else:
        intercept, dual = fit.floats("intercept", targets), fit.floats("dual_coef", count, targets)
    return state | {
        "dual_coef_": dual,
        "intercept_": intercept,
        "converged_": fit.take("converged", *FLAG),
        "n_iter_": fit.whole("n_iter"),
        "_baseline": functions.read_baseline(fit.group("baseline"), domain, function),
    }


def _write_pca(state: State, function: Expansion) -> dict[str, Any]:
    subspace = state.pop("_subspace")
    fields = None if subspace is None else functions.subspace_fields(subspace, function)
    return _write_landmarks(state, function) | {"subspace": fields}


def _read_pca(fit: Fields, domain: Domain, function: Expansion) -> State:
    (state, rows), count = _read_landmarks(fit, domain, function), len(function.intercept)
    state["_subspace"] = None
    if not fit.is_null("subspace"):
        state["_subspace"] = functions.read_subspace(fit.group("subspace"), domain, function)
    return state | {
        "n_components_": fit.whole("n_components", count, count),
        "eigenvalues_": fit.floats("eigenvalues", count),
        "eigenvectors_": fit.floats("eigenvectors", rows, count),
        "explained_variance_": fit.floats("explained_variance", count),
        "explained_variance_ratio_": fit.floats("explained_variance_ratio", count),
        "converged_": fit.take("converged", *FLAG),
        "n_iter_": fit.whole("n_iter"),
    }


def _read_nystroem(fit: Fields, domain: Domain, function: Expansion) -> State:
    state, count = _read_landmarks(fit, domain, function)
    fit.require(count, "landmarks", "not be null")
    return state | {
        "rank_": fit.whole("rank", 0, len(function.intercept)),
        "relative_error_": fit.take("relative_error", float),
    }


RECORDS = [
    _learner(
        "svc", SVC, "C class_weight tol solver warm_start decision_function_shape",
        "classes class_weight", _write_machine, _read_svc,
    ),
    _learner("svr", SVR, "C epsilon tol solver warm_start", "", _write_machine, _read_machine),
    _learner(
        "one_class_svm", OneClassSVM, "nu tol solver", "offset", _write_machine, _read_one_class
    ),
    _learner(
        "kernel_ridge", KernelRidge, "alpha fit_intercept tol solver rank random_state",
        "dual_coef intercept converged n_iter", _write_ridge, _read_ridge,
    ),
    _learner(
        "kernel_pca", KernelPCA, "n_components rank tol solver random_state",
        "n_components eigenvalues eigenvectors explained_variance explained_variance_ratio "
        "converged n_iter", _write_pca, _read_pca,
    ),
    _learner(
        "nystroem", Nystroem, "rank random_state", "rank relative_error", _write_landmarks,
        _read_nystroem,
    ),
]  # fmt: skip
