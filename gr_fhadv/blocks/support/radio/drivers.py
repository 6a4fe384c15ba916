"""Where each radio's SoapySDR driver comes from."""

import sys
from pathlib import Path
from typing import NamedTuple


class Driver(NamedTuple):
    """`package` has the same name on conda-forge and, if `in_debian`, on Debian 12."""

    radio: str
    package: str
    in_debian: bool = True

    @property
    def source(self) -> str:
        """How to get it for this Python."""
        if Path(sys.base_prefix, "conda-meta").is_dir():
            return f"`conda install -c conda-forge {self.package}`"
        if self.in_debian:
            return f"`sudo apt-get install {self.package}`"
        return f"Debian 12 has no package; use conda-forge's {self.package}, or build it from source"


# By the name that follows "driver=" in a device string.
DRIVERS = {
    "hackrf": Driver("HackRF", "soapysdr-module-hackrf"),
    "plutosdr": Driver("Pluto", "soapysdr-module-plutosdr", in_debian=False),
    "uhd": Driver("USRP", "soapysdr-module-uhd"),
    "bladerf": Driver("bladeRF", "soapysdr-module-bladerf"),
    "lime": Driver("LimeSDR", "soapysdr-module-lms7"),
    "rtlsdr": Driver("RTL-SDR", "soapysdr-module-rtlsdr"),
}
