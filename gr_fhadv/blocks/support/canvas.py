"""A matplotlib figure in a Qt window. Matplotlib's own Qt backend needs QtSvg, which Debian's GNU Radio lacks."""

from collections.abc import Callable

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PyQt5 import QtCore, QtGui, QtWidgets

from gr_fhadv.errors import require

_FRAME_MS = 400  # drawing takes about a tenth of this, and the eye needs time to follow the hops
_DPI = 100


class Canvas(QtWidgets.QLabel):
    """Calls `update` and shows `figure`, again and again, except while a mouse button is down on it."""

    def __init__(self, figure: Figure, update: Callable[[], None]) -> None:
        require(QtWidgets.QApplication.instance(), "the display needs a Qt window; set Generate Options to QT GUI")
        super().__init__()
        self._agg, self._update = FigureCanvasAgg(figure), update
        self.setMinimumSize(1100, 560)
        self.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Ignored)
        self._timer = QtCore.QTimer(self)
        self._timer.timeout.connect(self.redraw)
        self._timer.start(_FRAME_MS)

    def redraw(self) -> None:
        if self.underMouse() and QtWidgets.QApplication.mouseButtons():
            return
        self._update()
        scale = self.devicePixelRatioF()
        self._agg.figure.set(dpi=_DPI * scale, size_inches=(self.width() / _DPI, self.height() / _DPI))
        self._agg.draw()
        pixels = np.asarray(self._agg.buffer_rgba())
        image = QtGui.QImage(pixels.tobytes(), pixels.shape[1], pixels.shape[0], QtGui.QImage.Format_RGBA8888).copy()
        image.setDevicePixelRatio(scale)
        self.setPixmap(QtGui.QPixmap.fromImage(image))
