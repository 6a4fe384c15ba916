"""Model files: safetensors with one JSON record in their metadata. Loading one never runs code."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from gr_fhadv.compute import keep_freed_memory, pick_device
from gr_fhadv.errors import FhadvError, require
from gr_fhadv.files import write_atomically
from gr_fhadv.models.adapter import as_model, load_user_model
from gr_fhadv.models.base import Model, SpectrogramModel
from gr_fhadv.models.cldnn import CLDNN
from gr_fhadv.models.compact import Compact
from gr_fhadv.models.ensemble import Ensemble
from gr_fhadv.models.front_end import FrontEnd, FrontEndSettings
from gr_fhadv.models.names import BUILT_IN, SHIPPED
from gr_fhadv.models.resnet import ResNet
from gr_fhadv.models.ridge import RidgeListener
from gr_fhadv.models.vtcnn2 import VTCNN2
from gr_fhadv.user_code import source_file
from gr_fhadv.waveform.plan import HopPlan

FORMAT_VERSION = 1
WEIGHTS = Path(__file__).parent / "weights"
NETWORKS: dict[str, type[SpectrogramModel]] = {kind.name: kind for kind in (Compact, VTCNN2, CLDNN, ResNet)}


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT_VERSION, "kind": kind, **record})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(plain, {"fhadv": text}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["fhadv"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version, found = int(record["format"]), record["kind"]
    except (SafetensorError, KeyError, ValueError, TypeError, OSError) as error:
        raise FhadvError(
            f"{path} is not a {kind} file from `fhadv train` ({error}); pickled files are never loaded, "
            "so give any other network as file.py:function"
        ) from error
    require(version <= FORMAT_VERSION, f"{path} has format {version}; upgrade gr-fhadv to read it")
    require(found == kind, f"{path} holds a {found}, not a {kind}")
    finite = all(bool(tensor.isfinite().all()) for tensor in tensors.values())
    require(finite, f"{path} holds weights that are not finite")
    return tensors, record


def halved(module: nn.Module) -> dict[str, Tensor]:
    """Weights in half precision; the few running statistics stay as they are, since they can be large."""
    weights = dict(module.named_parameters())
    return {name: value.half() if name in weights else value for name, value in module.state_dict().items()}


def save_model(model: Model, path: str | Path) -> None:
    """One of our networks is stored whole; a user's is stored as plain weights for its own code to load.

    model: what to store. path: the safetensors file, which is replaced once the new one is whole.
    """
    if not isinstance(model, SpectrogramModel):
        module = next(model.children())
        write_tensors(Path(path), "user's state_dict", module.state_dict(), {"info": model.info})
        return
    record = {
        "network": type(model).name,
        "plan": model.plan.to_dict(),
        "front_end": vars(model.front_end.settings),
        "info": model.info,
    }
    write_tensors(Path(path), "model", halved(model), record)


def _read_model(path: Path) -> SpectrogramModel:
    tensors, record = read_tensors(path, "model")
    try:
        front_end = FrontEnd(FrontEndSettings(**record["front_end"]))
        with torch.random.fork_rng([]):  # loading must not move the caller's random numbers
            model = NETWORKS[record["network"]](HopPlan.from_dict(record["plan"]), front_end)
        model.load_state_dict(tensors)
        model.info = record["info"]
    except (KeyError, TypeError, RuntimeError) as error:
        raise FhadvError(f"model file {path} is damaged: {error}") from error
    model.name = path.stem
    return model


def load_model(source: str | Path | nn.Module = "compact", device: str | torch.device = "cpu") -> Model:
    """A model in evaluation mode, which takes complex64 [batch, model.window] and returns logits [batch, classes].

    source: a shipped model's name, a file from `fhadv train`, "file.py:function", or a torch module as for `as_model`.
    Names joined by "+" make an ensemble. device: "cpu", "cuda" or "cuda:N".
    """
    keep_freed_memory()
    model: Model
    if isinstance(source, nn.Module):
        model = as_model(source)
    elif source in SHIPPED:
        model = _read_model(WEIGHTS / f"{source}.safetensors")
    elif source == RidgeListener.name:
        model = RidgeListener(HopPlan())
    elif "+" in str(source) and not (source_file(source) or Path(source)).is_file():
        model = Ensemble([load_model(member) for member in str(source).split("+")])
    elif source_file(source):
        model = load_user_model(str(source))
    else:
        require(
            Path(source).is_file() and Path(source).suffix != ".py",
            f"no model '{source}'; give one of {', '.join(BUILT_IN)}, a file from `fhadv train`, or file.py:function",
        )
        model = _read_model(Path(source))
    return model.to(pick_device(device)).eval()


def load_models(sources: Sequence[str], device: str | torch.device = "cpu") -> dict[str, Model]:
    """Each source's model. Results go by name, so models whose names collide are named by their source."""
    models = {source: load_model(source, device) for source in dict.fromkeys(sources)}
    names = Counter(model.name for model in models.values())
    for source, model in models.items():
        model.name = source if names[model.name] > 1 else model.name
    return models
