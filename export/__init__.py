"""Turn a trained network into a bundle that the runtime opens."""

from typing import TYPE_CHECKING, Any

from pcsdk.errors import require

if TYPE_CHECKING:
    from pcsdk.export.bundles import export_bundle
    from pcsdk.export.names import Naming

__all__ = ["Naming", "export_bundle"]


def __getattr__(name: str) -> Any:
    """Import late, so that `pcsdk export --triton` copies a bundle without PyTorch."""
    if name not in __all__:
        raise AttributeError(f"module 'pcsdk.export' has no attribute {name!r}")
    return getattr(require("pcsdk.export.bundles", "train"), name)
