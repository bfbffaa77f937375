"""Pictures of kernels, fitted models and searches. Each function returns its Matplotlib axes."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        'kernelkit.plot needs Matplotlib, which comes with the extra "plot": run '
        'pip install ".[plot]" in a clone of kernelkit, or pip install matplotlib',
        name="matplotlib",
    )

from kernelkit.plot.boundaries import decision_boundary
from kernelkit.plot.embeddings import embedding
from kernelkit.plot.learned import prediction, relevance
from kernelkit.plot.matrices import gram, spectrum
from kernelkit.plot.searches import search
from kernelkit.plot.shares import terms

__all__ = [
    "decision_boundary",
    "embedding",
    "gram",
    "prediction",
    "relevance",
    "search",
    "spectrum",
    "terms",
]
