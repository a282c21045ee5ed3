"""Registers joblib's backend. The backend has a module of its own, since that imports joblib."""


def register_joblib(*, make_default: bool = False) -> None:
    """Adds the backend "rchan" to joblib, and so to scikit-learn. It runs tasks on an Executor.

    Choose it with `joblib.parallel_config("rchan", n_jobs=4)`, which also takes the options of
    Executor. With `make_default`, joblib uses it wherever it would have used loky by default.
    """
    from ._joblib_backend import register

    register(make_default)
