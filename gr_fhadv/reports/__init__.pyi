from .report import Report as Report
from .window import plot_window as plot_window
