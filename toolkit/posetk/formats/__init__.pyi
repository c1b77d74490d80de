from .dataframe import to_dataframe as to_dataframe
from .paths import ImagePathIndex as ImagePathIndex
from .reading import read_results as read_results
