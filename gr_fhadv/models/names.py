"""The models that need no file, apart from the code so that help texts need no torch."""

NETWORK_NAMES = ("compact", "vtcnn2", "cldnn", "resnet")
SHIPPED = (*NETWORK_NAMES, "compact-hardened")
BUILT_IN = (*SHIPPED, "ridge")
