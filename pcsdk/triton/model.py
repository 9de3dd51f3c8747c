"""The model that Triton's Python back end runs. Pictures and prompts come only as content, never as paths."""

import json
import math
import time
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from pcsdk.backends.watched import checked
from pcsdk.counter import Counter
from pcsdk.counting.result import Result
from pcsdk.errors import InputError
from pcsdk.formats.prompt import Prompt
from pcsdk.io.pictures import decode_picture
from pcsdk.network.model import Model
from pcsdk.server.limits import Limits
from pcsdk.triton.repository import BUNDLE

LIMITS = Limits()


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        parameters = json.loads(arguments["model_config"]).get("parameters", {})
        settings: dict[str, Any] = {"backend": "auto", "threads": None} | {
            name: int(text) if (text := value["string_value"]).isdecimal() else text
            for name, value in parameters.items()
            if name.islower()  # Triton's own are in capitals
        }
        model = Model.open(Path(arguments["model_repository"], arguments["model_version"], BUNDLE), **settings)
        self._request: Any = None
        self._deadline = math.inf
        self._counter = Counter(replace(model, backend=checked(model.backend, self._check)))

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._answer(request) for request in requests]

    def finalize(self) -> None:
        self._counter.close()

    def _answer(self, request: Any) -> Any:
        self._request, self._deadline = request, time.monotonic() + LIMITS.count_seconds
        try:
            result = self._count({tensor.name(): tensor.as_numpy() for tensor in request.inputs()})
        except InputError as error:  # Triton reports any other error as its own, and carries on
            return triton.InferenceResponse(error=triton.TritonError(str(error), triton.TritonError.INVALID_ARG))
        finally:
            self._request = None  # it holds Triton's shared memory
        outputs = {
            "count": np.array([result.count], np.int32),
            "points": result.points,
            "boxes": result.boxes,
            "scores": result.scores,
            "doubts": np.array([doubt.value for doubt in result.doubts], object),
        }
        return triton.InferenceResponse([triton.Tensor(name, array) for name, array in outputs.items()])

    def _count(self, inputs: dict[str, Any]) -> Result:
        (picture,), files = inputs.pop("picture"), inputs.pop("prompt", ())
        if sum(map(len, (picture, *files))) > LIMITS.upload_bytes:
            raise InputError(f"The request is over the limit of {LIMITS.upload_bytes / 1e6:g} MB. Send a smaller file.")
        frame = decode_picture(picture, "The picture", LIMITS.pixels)
        for field in inputs.keys() & {"text", "not_text"}:
            inputs[field] = _names(inputs[field])
        saved = (Prompt.from_bytes(file, "The prompt") for file in files)
        prompt = self._counter.prompt(frame, prompt=reduce(Prompt.__add__, saved) if len(files) else None, **inputs)
        LIMITS.check_work(prompt, frame.shape)
        return self._counter.count(frame, prompt=prompt)

    def _check(self) -> None:
        if (request := self._request) is None or request.is_cancelled():  # a tile may outlast its request
            raise InputError("The request was cancelled.")
        LIMITS.check_time(self._deadline)


def _names(texts: np.ndarray) -> list[str] | None:
    try:
        return [text.decode() for text in texts] or None
    except UnicodeDecodeError:
        raise InputError("A name must be UTF-8 text.") from None
