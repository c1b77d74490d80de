"""What top-down likelihoods share: a person detector, cropping, ONNX sessions and heatmap scoring.

The public names are listed in `__init__.pyi` and imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
