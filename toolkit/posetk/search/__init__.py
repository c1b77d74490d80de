"""Pose search: find the people in stored results whose pose is nearest to a query's."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
