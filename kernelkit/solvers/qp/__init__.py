"""The quadratic program behind every support vector machine.

`problem` states it, and `optimality` says when it is solved. `formulations` and `one_against_one`
turn the learners into such problems. `solve` takes them through these stages:

1. `dual` runs SMO on all of them, for a limited time. That solves nearly every problem.
2. If a problem is left whose linear terms have large columns, `proximal` solves it as a few
   problems in which those are capped.
3. For any other, `alternation` takes turns between SMO and `interior_point`.
"""
