"""Keeps a forked child from destroying objects whose native threads exist only in its parent."""

import os
from weakref import WeakValueDictionary

_registered: WeakValueDictionary[int, object] = WeakValueDictionary()


def retain_after_fork(instance: object) -> None:
    """Never finalize `instance` in a forked child, even at exit. The parent frees it as usual.

    The destructor of an onnxruntime session joins its threads, which deadlocks in a child.
    """
    _registered[id(instance)] = instance


def _retain_registered() -> None:
    import ctypes

    for instance in list(_registered.values()):
        # A reference from a module's variable would be released at interpreter shutdown.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(instance))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_retain_registered)
