"""Takes a Kaldi model into PyTorch, and back. This needs PyTorch, which the rest of jebena does not."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name == "torch":
        raise ModuleNotFoundError("jebena.torch needs PyTorch: pip install 'jebena[torch]'", name="torch") from None
    raise

from ._module import Module, load

__all__ = ["Module", "load"]
