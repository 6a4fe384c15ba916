from .adapter import as_model as as_model
from .base import Model as Model
from .checks import check_model as check_model
from .classifier import StreamClassifier as StreamClassifier
from .classifier import classify_recording as classify_recording
from .store import load_model as load_model
from .store import save_model as save_model
from .verdict import Verdict as Verdict
