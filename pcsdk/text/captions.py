"""The paper's dictionary: the nouns in a caption of the picture. This alone needs PyTorch."""

import threading

import numpy as np
from PIL import Image

from pcsdk.errors import ModelError, require
from pcsdk.network.windows import shrunk

CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
TAGGER = "en_core_web_sm"
QUESTION = "Describe the objects and the background in this picture."


class Captioner:
    def __init__(self) -> None:
        spacy, transformers = (require(module, "caption") for module in ("spacy", "transformers"))
        try:
            self._tagger = spacy.load(TAGGER, exclude=["parser", "ner"])
        except OSError as error:
            raise ModelError(f"spaCy's English model is missing. Run: python -m spacy download {TAGGER}") from error
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(CAPTIONER, do_image_splitting=False)
            self._model = transformers.AutoModelForImageTextToText.from_pretrained(CAPTIONER, dtype="float32")
        except OSError as error:
            raise ModelError(
                f"The captioner could not be fetched. When online, run: hf download {CAPTIONER}"
            ) from error
        self._lock = threading.Lock()

    def nouns(self, frame: np.ndarray) -> list[str]:
        picture = Image.fromarray(shrunk(frame, 512)[..., ::-1])
        chat = [{"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": QUESTION}]}]
        with self._lock:
            inputs = self._processor.apply_chat_template(
                chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
            )
            answer = self._model.generate(**inputs, max_new_tokens=48, do_sample=False)[
                0, len(inputs["input_ids"][0]) :
            ]
            words = self._tagger(self._processor.decode(answer, skip_special_tokens=True))
        return list(dict.fromkeys(word.lemma_.lower() for word in words if word.pos_ == "NOUN" and word.is_alpha))
