"""Reading and writing SigMF recordings, and datasets made of them."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {"Recording": "reader", "RecordingWriter": "writer", "open_recording": "reader", "open_recordings": "reader"},
)
