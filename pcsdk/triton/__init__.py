"""pcsdk as a model of Triton Inference Server. `repository.py` writes the files, and `model.py` runs in the server."""
