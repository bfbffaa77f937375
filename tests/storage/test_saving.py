"""What `save` refuses, and how it treats the file system."""

import copy
import errno
import os
import stat

import attrs
import numpy as np
import pytest
from sklearn import config_context
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import kernelkit as kk
from kernelkit.storage import container, files
from tests.storage import cases

X, Y = cases.data("dense")[0], cases.TARGETS["two"]


@attrs.frozen(kw_only=True)
class Cauchy(kk.DistanceKernel):
    def formula(self, squared_distance):
        return 1 / (1 + squared_distance)


class MyRBF(kk.RBF):
    pass


class MySVC(kk.SVC):
    pass


class MyFolds(KFold):
    pass


def dot(x, y):
    return x @ y.T


def changed(name, **attributes):
    model = copy.copy(cases.model(name))
    vars(model).update(attributes)
    return model


def with_request():
    with config_context(enable_metadata_routing=True):
        return kk.SVC().set_fit_request(sample_weight=True)


def holding_itself():
    grid = []
    grid.append(grid)
    return kk.KernelSearchCV(kk.SVC(), grid)


def scored_by_code():
    search = kk.KernelSearchCV(
        kk.SVC(), {"C": [1]}, 2, make_scorer(accuracy_score, normalize=False)
    )
    return search.fit(X, Y).set_params(scoring="accuracy")


@pytest.mark.parametrize(
    ("make", "part"),
    [
        (lambda: kk.RBF() + 2 * kk.Function(dot), r"Function\(dot\)"),
        (lambda: kk.SVC(kk.RBF().after(np.sqrt)).fit(X, Y), r"parameters\.kernel.*after\(sqrt\)"),
        (lambda: kk.SVC(Cauchy()).fit(X, Y).set_params(kernel=kk.RBF()), r"fit\..*kernel.*Cauchy"),
        (MyRBF, r'MyRBF is not registered.*@register\("mypackage.MyRBF"\)'),
        (MySVC, "MySVC"),
        (lambda: kk.MultipleKernel(MySVC()), r"learner.*MySVC"),
        (lambda: kk.KernelSearchCV(kk.SVC(), {"kernel": [Cauchy()]}), "param_grid.*Cauchy"),
        (lambda: kk.KernelSearchCV(kk.SVC(), scoring=dot), "scoring.*dot"),
        (lambda: kk.KernelSearchCV(kk.SVC(), refit=dot), "refit.*dot"),
        (scored_by_code, "scorer.*accuracy_score"),
        (lambda: kk.KernelSearchCV(kk.SVC(), cv=MyFolds()), "cv.*MyFolds"),
        (lambda: kk.KernelSearchCV(kk.SVC(), cv=KFold().split(X)), "cv.*generator"),
        (lambda: kk.KernelSearchCV(make_pipeline(kk.SVC())), "learner.*Pipeline"),
        (lambda: kk.Nystroem(random_state=np.random.RandomState(np.random.PCG64())), "random_st"),
        (lambda: kk.KernelRidge(alpha=np.ones(2, complex)), "alpha.*complex"),
        (lambda: changed("svc", brand_new_=object()), "brand_new_"),
        (with_request, "_metadata_request"),
        (holding_itself, "param_grid.*holds itself"),
        (lambda: [kk.RBF()], "not a list"),
    ],
)
def test_refusal_names_the_part_before_anything_is_written(make, part, file, monkeypatch):
    monkeypatch.delattr(files, "replacing")
    with pytest.raises(TypeError, match=f"{part}.*pickle"):
        kk.save(make(), file)


def test_swapped_arguments(file):
    with pytest.raises(TypeError, match="the model first"):
        kk.save(file, kk.RBF())


def test_a_model_that_would_not_load_is_not_saved(file):
    with pytest.raises(ValueError, match=r"would not load.*intercept_ must have the shape \(1\)"):
        kk.save(changed("svc", intercept_=np.zeros(2)), file)
    assert not list(file.parent.iterdir())


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("step", [(container.zlib, "crc32"), (os, "fsync"), (os, "replace")])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(step, error, file, monkeypatch):
    def fail(*arguments):
        raise error

    kk.save(kk.RBF(), file)
    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        with pytest.raises(type(error)):
            kk.save(kk.Linear(), file)
    assert list(file.parent.iterdir()) == [file]
    assert kk.load(file) == kk.RBF()


def test_mode_follows_the_umask_and_then_the_old_file(file):
    umask = os.umask(0o027)
    try:
        kk.save(kk.RBF(), file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o640
        for mode in (0o600, 0o666):
            file.chmod(mode)
            kk.save(kk.RBF(), file)
            assert stat.S_IMODE(file.stat().st_mode) == mode
    finally:
        os.umask(umask)


def test_links_and_odd_paths(file, tmp_path):
    (link := tmp_path / ("n" * 250)).symlink_to(file)
    kk.save(kk.RBF(), str(link))
    assert link.is_symlink()
    assert kk.load(file) == kk.RBF()
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(ValueError, match="a folder or a device"):
            kk.save(kk.RBF(), path)
    with pytest.raises(FileNotFoundError, match=r"absent/model\.kk"):
        kk.save(kk.RBF(), tmp_path / "absent" / "model.kk")
