from . import attacks as attacks
from . import blocks as blocks
from . import datasets as datasets
from . import evaluation as evaluation
from . import models as models
from . import recording as recording
from . import reports as reports
from . import runtime as runtime
from . import training as training
from . import waveform as waveform
from .errors import FhadvError as FhadvError
from .evaluation.hops.measure import find_hops as find_hops
from .models.adapter import as_model as as_model
from .models.store import load_model as load_model
from .recording.reader import open_recording as open_recording
from .reports.window import plot_window as plot_window
from .studies.evaluation import evaluate as evaluate
from .studies.preparation import prepare as prepare
from .studies.training import train as train
from .waveform.plan import HopPlan as HopPlan

__version__: str
