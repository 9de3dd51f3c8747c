"""Train the counter in PyTorch."""

from pcsdk.errors import require

for _module in ("torch", "timm", "safetensors", "scipy", "cv2", "tensorboard"):
    require(_module, "train")

from pcsdk.training.checkpoints import load_network, save_network  # noqa: E402
from pcsdk.training.inference import torch_counter  # noqa: E402
from pcsdk.training.network import ARCHITECTURES, Network  # noqa: E402
from pcsdk.training.recipe import Recipe  # noqa: E402
from pcsdk.training.scenes.library import Library  # noqa: E402
from pcsdk.training.trainer import Trainer  # noqa: E402

__all__ = ["ARCHITECTURES", "Library", "Network", "Recipe", "Trainer", "load_network", "save_network", "torch_counter"]
