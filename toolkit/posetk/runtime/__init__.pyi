from .progress import console as console
from .progress import track_progress as track_progress
from .threads import get_cpu_count as get_cpu_count
from .threads import get_thread_count as get_thread_count
from .threads import map_in_background as map_in_background
from .threads import map_in_threads as map_in_threads
from .threads import single_threaded_blas as single_threaded_blas
from .threads import split_range as split_range
