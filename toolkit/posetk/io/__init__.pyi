from .atomic import write_atomically as write_atomically
from .images import LazyImage as LazyImage
from .images import load_image as load_image
from .images import open_image as open_image
from .json_files import read_json as read_json
from .validation import format_validation_error as format_validation_error
from .yaml_files import read_yaml as read_yaml
