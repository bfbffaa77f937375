"""Bad parameters, operations and arguments get an error that names the cause."""

import numpy as np
import pytest

import kernelkit as kk
from tests.expressions import NAMESPACE

SCOPE = NAMESPACE | {"np": np, "k": kk.RBF(gamma=1), "X": np.arange(6.0).reshape(3, 2)}


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("RBF(2)", TypeError, "positional"),
        ("Polynomial(2)", TypeError, "positional"),
        ("RBF(gamma=-1)", ValueError, "gamma"),
        ("RBF(gamma=np.nan)", ValueError, "gamma"),
        ("RBF(gamma='auto')", ValueError, "scale"),
        ("RBF(gamma=None)", TypeError, "gamma"),
        ("RBF(gamma=[1, -1])", ValueError, "gamma"),
        ("RBF(gamma=[])", ValueError, "one value a column"),
        ("Polynomial(degree=2.5)", ValueError, "degree.*whole"),
        ("Polynomial(degree=0)", ValueError, "degree"),
        ("Sigmoid(coef0=np.inf)", ValueError, "coef0"),
        ("Laplacian(gamma='1')", TypeError, "gamma"),
        ("Matern(nu=2)", ValueError, "0.5, 1.5 or 2.5.*RBF"),
        ("Matern(length_scale=0)", ValueError, "length_scale"),
        ("RationalQuadratic(alpha=-1)", ValueError, "alpha"),
        ("Periodic(period=0)", ValueError, "period"),
        ("Constant(value=-1)", ValueError, "value"),
        ("Function(3)", TypeError, "callable"),
        ("-2 * k", ValueError, "negative"),
        ("np.float64(-2) * (k + k)", ValueError, "negative"),
        ("k + -1", ValueError, "negative"),
        ("k / -2", ValueError, "negative"),
        ("k / 0", ValueError, "divisor"),
        ("k * np.nan", ValueError, "finite"),
        ("k - k", ValueError, "subtracted"),
        ("1 - k", ValueError, "subtracted"),
        ("-k", ValueError, "negated"),
        ("k / k", ValueError, "quotient"),
        ("k + 'one'", TypeError, "unsupported"),
        ("k ** 0", ValueError, "whole"),
        ("k ** 0.5", ValueError, "whole"),
        ("k.on()", ValueError, "at least one"),
        ("k.on(1, 1)", ValueError, "twice"),
        ("k.on(0.5)", TypeError, "position or its name"),
        ("k.after(3)", TypeError, "callable"),
        ("k.named('a__b')", ValueError, "__"),
        ("k.named('x') + Linear().named('x')", ValueError, '"x" is used twice'),
        ("Precomputed() + k", ValueError, "stands alone"),
        ("2 * Precomputed()", ValueError, "stands alone"),
        ("Precomputed()(X)", ValueError, "square"),
        ("k(X[0])", ValueError, "2D"),
        ("k(X, X.T)", ValueError, "2 columns.*3"),
        ("k.on(2)(X)", ValueError, "column 2"),
        ("k.on('age')(X)", ValueError, "no column names"),
        ("RBF(gamma=[1, 2, 3])(X)", ValueError, "3 values.*2 columns"),
        ("Chi2()(X - 1)", ValueError, "negative.*Chi2"),
        ("Intersection()(X, -X)", ValueError, "negative.*Intersection"),
        ("k.after(np.transpose)(X)", ValueError, "2 rows, for 3"),
        ("Sigmoid(coef0=-2).normalized()(X)", ValueError, "negative in row 0"),
        ("k.matmul(X, X, np.ones(2))", ValueError, "V must have a row"),
        ("k.matmul(X, X, [1, np.nan, 1])", ValueError, "V contains NaN"),
    ],
)
def test_error_names_the_cause(text, error, message):
    with pytest.raises(error, match=message):
        eval(text, SCOPE)
