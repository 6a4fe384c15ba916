"""The hop plan, the burst format, the transmitter, the channel and the friendly receiver."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "Burst": "stream",
        "Channel": "channel",
        "ChannelStream": "channel",
        "HopPlan": "plan",
        "Receiver": "receiver",
        "SignalClass": "plan",
        "Transmitter": "transmitter",
        "WindowSet": "windows",
    },
)
