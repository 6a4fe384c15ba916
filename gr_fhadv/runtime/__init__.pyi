from .supervise import run as run
