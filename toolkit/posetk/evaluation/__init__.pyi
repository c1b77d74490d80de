from .comparison import compute_differences as compute_differences
from .evaluator import evaluate_source as evaluate_source
from .results import EvaluationResult as EvaluationResult
from .results import format_metric as format_metric
from .sources import RunOptions as RunOptions
from .sources import create_source as create_source
