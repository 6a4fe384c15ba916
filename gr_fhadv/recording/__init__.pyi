from .reader import Recording as Recording
from .reader import open_recording as open_recording
from .reader import open_recordings as open_recordings
from .writer import RecordingWriter as RecordingWriter
