"""`help()` is enough: docstrings name every parameter and attribute, and their examples run."""

import doctest
import inspect
import re

import pandas as pd
import pytest

import sievefit
from sievefit import kernels, plot, theory

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (sievefit, kernels, plot, theory)
    for name in module.__all__
}
CLASSES = {name: each for name, each in PUBLIC.items() if inspect.isclass(each)}


def own_methods(cls):
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if method.__module__.startswith("sievefit") and (name[0] != "_" or name == "__call__"):
            yield method


FUNCTIONS = {
    each.__qualname__: each
    for each in [*PUBLIC.values(), *(m for cls in CLASSES.values() for m in own_methods(cls))]
    if inspect.isfunction(each)
}


def entries(documented, *sections):
    """The names that the docstring lists under those headings."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(documented), flags=re.MULTILINE)
    bodies = dict(zip(parts[1::2], parts[2::2], strict=True))
    text = "\n".join(bodies.get(section, "") for section in sections)
    lists = re.findall(r"^(\w+(?:, \w+)*) : ", text, re.MULTILINE)
    return {name for names in lists for name in names.split(", ")}


def parameters(documented):
    return {name for name in inspect.signature(documented).parameters if name[0] != "_"} - {"self"}


@pytest.mark.parametrize("cls", CLASSES.values(), ids=CLASSES)
def test_a_class_lists_its_parameters_and_attributes(cls):
    if hasattr(cls, "fit"):
        X = pd.DataFrame({"x": range(12)})
        fitted = cls().fit(X, X["x"] // 6)
        assert entries(cls, "Parameters") == parameters(cls)
        assert entries(cls, "Attributes") == {
            n for n in dir(fitted) if n[0] != "_" and n[-1] == "_"
        }
    else:
        assert entries(cls, "Parameters", "Attributes") == parameters(cls)


@pytest.mark.parametrize("cls", CLASSES.values(), ids=CLASSES)
def test_a_class_has_an_example_that_runs(cls):
    example = doctest.DocTestParser().get_doctest(cls.__doc__, {}, cls.__name__, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_lists_its_parameters_and_its_result(function):
    assert entries(function, "Parameters") == parameters(function)
    returns = inspect.signature(function).return_annotation is not None
    assert ("Returns\n-------" in inspect.getdoc(function)) == returns
