"""The shapes in which datasets and networks keep a window of n complex samples."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gr_fhadv.errors import FhadvError

COMPLEX = "[n]"
LAYOUTS = (COMPLEX, "[2, n]", "[n, 2]", "[1, 2, n]")


def layout_of(shape: Sequence[int], is_complex: bool) -> tuple[str, int]:
    """The layout of a batch of windows with this shape, and the samples in each window."""
    match is_complex, *shape[1:]:
        case True, samples:
            return COMPLEX, samples
        case False, 2, samples:
            return "[2, n]", samples
        case False, samples, 2:
            return "[n, 2]", samples
        case False, 1, 2, samples:
            return "[1, 2, n]", samples
    raise FhadvError(
        "iq must be complex [batch, n], or real [batch, 2, n], [batch, n, 2] or [batch, 1, 2, n], "
        f"not {'complex' if is_complex else 'real'} {list(shape)}"
    )


def to_complex(windows: Tensor) -> Tensor:
    """A batch in any of the layouts to contiguous complex64 [batch, n]."""
    layout, _ = layout_of(windows.shape, windows.is_complex())
    if layout == COMPLEX:
        return windows.to(torch.complex64).resolve_conj().contiguous()
    pairs = windows.transpose(1, 2) if layout == "[n, 2]" else windows.flatten(1, -2)
    return torch.complex(*pairs.float().unbind(1)).contiguous()


def in_layout(iq: Tensor, layout: str) -> Tensor:
    """complex [batch, n] to a contiguous batch in `layout`."""
    if layout == COMPLEX:
        return iq
    pairs = torch.view_as_real(iq.resolve_conj())
    if layout == "[n, 2]":
        return pairs.clone()  # a network may write to its input
    planes = torch.stack(pairs.unbind(2), 1)
    return planes if layout == "[2, n]" else planes[:, None]
