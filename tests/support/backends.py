"""Loading a back end with no engine around it."""

from edgespec.backends.config import BackendConfig
from edgespec.backends.loader import load_backend


def backend_at(home, path, *, stock=False, threads=1, context=None, widths=(), on_fallback=bool):
    return load_backend(path, BackendConfig(home, stock, threads, context, widths=widths), on_fallback)
