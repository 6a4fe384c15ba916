from .channel import Channel as Channel
from .channel import ChannelStream as ChannelStream
from .plan import HopPlan as HopPlan
from .plan import SignalClass as SignalClass
from .receiver import Receiver as Receiver
from .stream import Burst as Burst
from .transmitter import Transmitter as Transmitter
from .windows import WindowSet as WindowSet
