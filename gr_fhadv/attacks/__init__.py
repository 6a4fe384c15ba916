"""Attacks on batches of windows, and on streams."""

from gr_fhadv._lazy import lazy_attributes

__getattr__ = lazy_attributes(
    __name__,
    {
        "Attack": "base",
        "AttackResult": "job",
        **dict.fromkeys(["BPNTJSMA", "NTJSMA"], "saliency"),
        **dict.fromkeys(["FGSM", "IFGSM", "MIFGSM", "PGD"], "gradient"),
        **dict.fromkeys(["StreamSettings", "make_attack", "stream_attack"], "methods"),
        "attack_recording": "offline",
    },
)
