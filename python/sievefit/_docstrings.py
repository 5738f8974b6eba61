"""The entries that several docstrings share. In a docstring, `$name` on a line stands for one."""

import inspect
from string import Template
from typing import TypeVar

Documented = TypeVar("Documented")

_ENTRIES = {
    "budget": """
        effort : float, default=1.0
            Roughly the multiple of the usual time to spend, up to 100. More gives a little more
            accuracy. The result does not depend on the machine's speed.
        max_terms : int, optional
            A cap on `n_terms_`, shared equally by the outputs.
        max_time : float, optional
            Seconds for the fit, though the rows are always read and encoded. The result then
            depends on the machine's speed.
        """,
    "periodic": """
        periodic : dict, optional
            The period of each periodic column, by name or position. One period wraps a number
            round a circle, as in ``{"hour": 24}``. A list of periods keeps its trend too. A date
            takes timedeltas or seconds, which add to its trend and its own cycles.
        """,
    "columns": """
        categorical_features : list, optional
            Columns to treat as categories, beyond those that hold text or have a categorical type:
            names, positions or a mask.
        monotonic_cst : dict or array, optional
            1 for a column that the prediction must never fall with, and -1 for one that it must
            never rise with: by name or position, or with an entry (-1, 0 or 1) for every column.
        """,
    "loss": """
        loss : {"squared", "huber", "log", "poisson", "gamma", "tweedie"}, default="squared"
            "huber" resists gross errors in y, by capping each residual at about two standard
            deviations of the noise. "log" is the squared error of ln y, and predicts the geometric
            mean. The last three predict a positive mean, and match the weighted total of y. Of the
            last four, only "poisson", and "tweedie" below power 2, allow a y of zero.
        tweedie_power : float, default=1.5
            For ``loss="tweedie"``: from 1, which is the Poisson loss, to 2, which is the Gamma.
        """,
    "cv": """
        cv : "auto", "blocks" or a scikit-learn splitter, default="auto"
            How rows are held out to choose the model and its intervals: at random or by `groups`,
            in contiguous blocks, or by the splitter's training and test sets.
        """,
    "bound": """
        bound : "auto", float, (low, high), callable or None, default="auto"
            Predictions are clipped to the range of y with a margin, to plus or minus a number, to
            an interval (either end may be None), to plus or minus ``bound(rows)``, or not at all.
        """,
    "running": """
        n_jobs : int, optional
            Threads; by default all allowed cores, up to ``OMP_NUM_THREADS``. The result does not
            depend on it.
        random_state : int, RandomState or None, default=0
            The seed of the folds and of the search.
        verbose : bool, default=False
            Show a progress bar, with the held-out error.
        """,
    "fitted": """
        n_terms_ : int
            The distinct terms in the model, over all outputs. Only a series counts its constant.
        path_ : dict
            Risk (the mean loss) against size: the arrays `size`, `risk`, `held_out_risk` and
            `penalty`, the index `chosen`, and `stop`, which says why growth ended.
        feature_importances_ : array of shape (columns,)
            Each column's share in the change of the predictions when its values are swapped between
            rows. Only if rows were held out.
        n_features_in_ : int
            The number of columns in X.
        feature_names_in_ : array of shape (columns,)
            Their names, if X had them.
        """,
    "kernel_fitted": """
        width_ : array of shape (columns,)
            The kernel's width along each column, in its units; NaN where there is none.
        n_passes_ : int
            How often the solver summed the kernel over all rows.
        """,
    "size": """
        degree : int, optional
            Every term up to this degree. The degree of a "trig" function is its frequency.
        n_terms : int, optional
            The number of terms, the constant among them. Those of lowest degree come first.
        interaction_order : int, optional
            The most columns in one term.
        """,
    "rows": """
        X : table of shape (rows, columns)
            With the columns of the fit. It may also be files or batches, as in `fit`, an iterator
            of batches, or a Dask collection, for which the result stays lazy.
        """,
    "scored": """
        X : table of shape (rows, columns)
            With the columns of the fit, in any form that `predict` takes.
        y : array, optional
            The true values, or their name in X, as in `fit`. Left out for batches of ``(X, y)``.
        sample_weight : array of shape (rows,), optional
            The weight of each row. A name, if y is.
        """,
    "width": """
        width : float, or one for each column, optional
            In the units of X. By default an estimator chooses one for each column.
        """,
    "box": """
        box : (low, high), or one for each coordinate of u, optional
            The range of u; by default that of the training rows.
        """,
    "model_and_rows": """
        model : a fitted sievefit estimator
        X : table of shape (rows, columns)
            Rows in memory, with the columns of the fit.
        """,
    "picture": """
        output : int, default=0
            The position of the output, or of the class if there are more than two.
        ax : matplotlib Axes, or one for each panel, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """,
    "atoms": """
        atoms : array of shape (points, atoms)
            Each atom's values. Norms and inner products are means over the points.
        target : array of shape (points,)
            The values to approximate.
        """,
    "experiment": """
        estimator : regressor or callable
            A scikit-learn regressor, or a function of X and y that returns a fitted model or a
            function of X.
        sample : callable
            ``sample(m, rng)`` draws X and y with m rows.
        truth : callable
            ``truth(X)`` is the true mean of y.
        """,
    "repeats": """
        repeats : int
            The fits at each size.
        n_test : int, default=4000
            The fresh rows on which the error is measured.
        random_state : int, Generator or None, default=0
            The seed of `rng`.
        """,
}
_TEXTS = {name: inspect.cleandoc(text).rstrip() for name, text in _ENTRIES.items()}


def shared_entries(documented: Documented) -> Documented:
    """Fills in the docstring of a class or function. Under ``python -OO`` there is none."""
    if documented.__doc__:
        documented.__doc__ = Template(inspect.cleandoc(documented.__doc__)).substitute(_TEXTS)
    return documented
