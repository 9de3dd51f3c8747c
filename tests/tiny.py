"""Vision-language backbones small enough to train in seconds. Their weights are random."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL = ["<s>", "<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
TEMPLATE = "<s>U:<image>{{ messages[0].content[1].text }}<end_of_utterance>A:"
TEXT = {"model_type": "llama", "hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2}
TEXT |= {"num_attention_heads": 6, "vocab_size": 300, "initializer_range": 0.15}
VISION = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2}
VISION |= {"image_size": 64, "patch_size": 8}


def _letters():
    symbols = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    letters = Tokenizer(models.BPE({symbol: number for number, symbol in enumerate(symbols)}, []))
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=letters, extra_special_tokens=SPECIAL)


def backbone(folder, family="idefics3"):
    torch.manual_seed(0)
    if family == "idefics3":
        config = transformers.Idefics3Config(vision_config=VISION, text_config=TEXT, image_token_id=1, pad_token_id=0)
        pictures = transformers.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 64})
        processor = transformers.Idefics3Processor(pictures, _letters(), 16, chat_template=TEMPLATE)
    else:
        vision = {**VISION, "model_type": "clip_vision_model"}
        config = transformers.LlavaConfig(vision_config=vision, text_config=TEXT, image_token_index=1)
        pictures = transformers.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=64)
        settings = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
        processor = transformers.LlavaProcessor(pictures, _letters(), 8, chat_template=TEMPLATE, **settings)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
