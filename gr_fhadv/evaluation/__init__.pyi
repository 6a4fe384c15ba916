from .digital import DigitalSweep as DigitalSweep
from .metrics import ssim as ssim
from .over_air import OverAirSweep as OverAirSweep
from .runner import Runner as Runner
from .score import score_capture as score_capture
