from .generated import WindowSet as WindowSet
from .generated import take as take
from .splits import capture_data as capture_data
from .splits import generated_data as generated_data
