"""When a model trades its training rows for something else."""

#: A wide linear fit keeps weights in place of its rows if they are no more numbers than the rows
#: hold, or than this (32 MB). Many outputs on very sparse rows would otherwise take far more room.
LINEAR_WEIGHTS_ALWAYS_KEPT = 2**22
