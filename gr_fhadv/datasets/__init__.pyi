from .array_files import open_arrays as open_arrays
from .arrays import array_windows as array_windows
from .generated import WindowSet as WindowSet
from .generated import take as take
from .splits import array_data as array_data
from .splits import capture_data as capture_data
from .splits import generated_data as generated_data
