from .context import Trainable as Trainable
from .context import Training as Training
from .cross_fitting import find_nearest_estimate as find_nearest_estimate
from .instances import PersonInstance as PersonInstance
from .sampling import scattered as scattered
