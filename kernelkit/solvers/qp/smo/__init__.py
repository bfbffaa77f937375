"""Sequential minimal optimisation (SMO), in compiled code.

The problem is in `qp/problem.py`: minimise ½βᵀKβ − tᵀβ within bounds, with Σβ fixed. Its *residual*
r = t − Kβ is minus the gradient. Raising βᵢ and lowering βⱼ by as much gains if rᵢ > rⱼ. The *KKT
gap* is the highest residual of a variable that can rise, less the lowest of one that can fall.

There are three loops, each on fewer variables than the one round it:

    outer_loop.py   all variables: descend, measure the gap in float64, and stop or go on
    descent.py      the active set: shrink it, select a working set, and update the residuals
    pair_steps.py   the working set, whose block of K is at hand: move two variables at a time

LIBSVM's working set is one pair, and it caches rows of K. This one has hundreds of variables, so
that K is computed in large pieces and none of it is kept. `driver.py` starts the threads, and
`state.py` holds the records that the loops share.
"""
