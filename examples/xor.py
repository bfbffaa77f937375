"""XOR by hand: no line separates these four points, and the kernel (1 + x·y)² does."""

from importlib.util import find_spec

import numpy as np

import kernelkit as kk

X = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
y = -X[:, 0] * X[:, 1]
kernel = (kk.Linear() + 1) ** 2
print(f"Kernel: {kernel}")

# Each point has x·x = 2, and x·y is 0 or -2 between two of them. So K is 9 on the diagonal and 1
# off it.
print(f"Gram matrix:\n{kernel(X)}")

# The dual minimises ½ Σ αᵢαⱼyᵢyⱼKᵢⱼ − Σ αᵢ. By symmetry all four α are equal, which leaves
# 16α² − 4α. That is least at α = 1/8, where it is −1/4.
model = kk.SVC(kernel, C=1, tol=1e-9).fit(X, y)
alpha = np.zeros(len(X))
alpha[model.support_] = np.abs(model.dual_coef_[0])
print(f"alpha: {alpha.round(6)}")
print(f"Objective: {model.objective_[0]:.4f}")
print(f"Intercept: {model.intercept_[0]:z.4f}")

# In f(x) = Σ αᵢyᵢ(1 + xᵢ·x)² + b, every term cancels but one: f(x) = −x₁x₂.
x1, x2 = np.meshgrid(np.linspace(-2, 2, 400), np.linspace(-2, 2, 400))
f = model.decision_function(np.column_stack([x1.ravel(), x2.ravel()])).reshape(x1.shape)
print(f"Decision function on the points: {model.decision_function(X).round(6)}")
print(f"Largest distance from -x1*x2 on a grid: {np.abs(f + x1 * x2).max():.6f}")

if find_spec("matplotlib"):
    from kernelkit import plot

    ax = plot.decision_boundary(model, X, y)
    ax.set(title="XOR: $f(x) = -x_1 x_2$", xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
    ax.figure.savefig("xor.png", dpi=150)
    print("Saved xor.png")
