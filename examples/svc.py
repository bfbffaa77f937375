"""Tell three Italian cultivars apart by two measurements of their wines, with a compound kernel."""

from importlib.util import find_spec

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import kernelkit as kk

wine = load_wine()
columns = [wine.feature_names.index(name) for name in ("alcohol", "flavanoids")]
cultivars = [f"cultivar {label + 1}" for label in wine.target]
X, X_test, y, y_test = train_test_split(
    wine.data[:, columns], cultivars, test_size=0.3, stratify=cultivars, random_state=0
)

kernel = (0.7 * kk.RBF(gamma=0.5) + 0.3 * kk.Polynomial(degree=2)).standardized()
print(kk.check_mercer(kernel))

model = kk.SVC(kernel, C=1).fit(X, y)
accuracy = model.score(X_test, y_test)
print(f"Support vectors: {len(model.support_)} of {len(X)}")
print(f"Test accuracy: {accuracy:.3f}")

if find_spec("matplotlib"):
    from kernelkit import plot

    ax = plot.decision_boundary(model, X, y)
    ax.set(xlabel="alcohol (%)", ylabel="flavanoids")
    ax.set_title(f"Training wines and predicted regions (test accuracy {accuracy:.0%})")
    ax.figure.savefig("svc.png", dpi=150)
    print("Saved svc.png")
