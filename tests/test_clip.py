"""CLIP's graphs against open_clip and on TensorRT, the captioner, and names stored in bundles."""

import importlib.util
import shutil

import cv2
import drawn
import numpy as np
import open_clip
import pytest
import torch
from fakes import cuda, tensorrt
from services import missing

import pcsdk
from pcsdk.backends import trt
from pcsdk.backends.engines import build_engines, cache_folder
from pcsdk.formats.bundle import NAME_FILES, Bundle, graph_name
from pcsdk.text import weights
from pcsdk.text.captions import TAGGER, Captioner
from pcsdk.text.clip import PROFILES, SIDE, TEMPLATES, Clip
from pcsdk.text.vocabulary import WORDS, Vocabulary

APPLES = cv2.imread(str(pcsdk.SAMPLE))
WINDOW = cv2.resize(APPLES, (SIDE, SIDE))


@pytest.fixture(scope="module")
def clip():
    return Clip("cpu", None)


@pytest.fixture
def no_clip(tmp_path, monkeypatch):
    """Call it to become a device with no cache, and none of the packages that CLIP's text needs."""

    def become():
        monkeypatch.setenv("PCSDK_CACHE", str(tmp_path / "empty"))
        monkeypatch.setattr(weights, "require", lambda module, _: pytest.fail(f"{module} was asked for"))

    return become


@torch.no_grad()
def test_the_graphs_agree_with_open_clip(clip):
    model = open_clip.create_model(f"hf-hub:{weights.REPOSITORY}").eval()
    last, entering = model.visual.transformer.resblocks[-1], []
    last.register_forward_pre_hook(lambda _, inputs: entering.append(inputs[0]))
    mean, spread = map(np.array, (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD))
    whole = model.encode_image(torch.tensor((WINDOW[..., ::-1] / 255 - mean) / spread).float().permute(2, 0, 1)[None])
    # A token that attends only to itself gives its own value.
    alone = last.ln_1(entering[0])[0, 1:, None]
    cells = model.visual.ln_post(last.attention(alone)[:, 0]) @ model.visual.proj
    wanted = torch.nn.functional.normalize(torch.cat([whole, cells]))
    assert (clip.see(WINDOW) * wanted.numpy()).sum(1).min() > 0.999

    for name in "apple", "small brass hinge":
        sentences = open_clip.get_tokenizer("ViT-B-16")([template.format(name) for template in TEMPLATES])
        wanted = torch.nn.functional.normalize(model.encode_text(sentences, normalize=True).mean(0), dim=0)
        np.testing.assert_allclose(Vocabulary(clip).embed([name])[0], wanted, atol=2e-3)


def test_the_built_in_dictionary_is_the_listed_words(clip):
    assert " ".join(Vocabulary(clip).common).split() == WORDS.read_text().replace(",", "").split()


@pytest.mark.parametrize("tower", weights.TOWERS)
def test_engines_build_from_the_towers(tower):
    try:
        trt.current_target()
    except pcsdk.PcsdkError as error:
        pytest.skip(str(error))
    plan = trt.build_plan(weights.ready() / graph_name(tower, "fp16"), PROFILES[tower])
    assert len(plan) > (weights.ready() / f"{tower}.bin").stat().st_size / 2


def test_the_tensorrt_path_caches_its_engines_and_fp16_agrees(clip, monkeypatch, tmp_path):
    folder = weights.ready()
    monkeypatch.setattr(weights, "ready", lambda: folder)
    monkeypatch.setenv("PCSDK_CACHE", str(tmp_path))
    library = tensorrt.install(monkeypatch, cuda.install(monkeypatch))
    for damaged in False, False, True:
        for entry in cache_folder().glob("text-*") if damaged else ():
            entry.write_bytes(entry.read_bytes()[:-1])
        replayed = Clip("tensorrt", None)
        assert (replayed.see(WINDOW) * clip.see(WINDOW)).sum(1).min() > 0.99
        assert replayed.embed("hinge") @ clip.embed("hinge") > 0.999
        replayed.close()
    assert [graph.name for graph in library.builds] == ["vision.fp16.onnx", "text.fp16.onnx", "text.fp16.onnx"]


def test_the_caption_dictionary_holds_the_pictures_nouns(monkeypatch):
    if not importlib.util.find_spec(TAGGER):
        missing(TAGGER)
    heard, nouns = [], Captioner.nouns
    monkeypatch.setattr(Captioner, "nouns", lambda *given: heard.extend(nouns(*given)) or heard)
    assert 22 <= pcsdk.Counter("nano", dictionary="caption").count(APPLES, text="apples").count <= 45
    assert {"apple", "tree", "leaf", "fruit"} & set(heard) and not {"the", "is", "red"} & set(heard)


def test_bundles_hold_names_with_no_clip_or_half_of_it(cli, no_clip, tmp_path, monkeypatch):
    cv2.imwrite("balls.png", drawn.balls(9)[0])
    assert cli("export", "nano", "--text", "Apples,red ball", "-o", "embedded")[0] == 0
    shutil.copytree("embedded", "referenced")
    references = "--reference", "balls.png", pcsdk.SAMPLE
    assert cli("export", "nano", "--text", "apple,red balls", *references, "-o", "referenced", "--replace")[0] == 0
    assert [name for name in NAME_FILES if (tmp_path / "referenced" / name).exists()] == ["names.json"]

    no_clip()
    tensorrt.install(monkeypatch, cuda.install(monkeypatch))
    for folder in "embedded", "referenced":
        counter = pcsdk.Counter(build_engines(Bundle.open(folder), tmp_path / f"{folder}-engines"), backend="cpu")
        assert counter.count(drawn.balls(14, seed=1)[0], text="Red Ball").count == 14
        assert 22 <= counter.count(APPLES[:, ::-1], text="apple").count <= 45
        with pytest.raises(pcsdk.InputError, match=r"no name 'pear'. It has: apples?, red balls?"):
            counter.count(APPLES, text="pear")

    for file in tmp_path / "embedded/vision.bin", tmp_path / "referenced/names.json":
        file.write_bytes(b"{}")
        with pytest.raises(pcsdk.ModelError, match="damaged"):
            pcsdk.Counter(file.parent).count(APPLES, text="apple")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--text", ""], "from 1 to 32 names"),
        (["--reference", pcsdk.SAMPLE], "from 1 to 32 names"),
        (["--text", "car", "--dictionary", "caption"], "Without --reference"),
        (["--text", "apple,car", "--reference", pcsdk.SAMPLE], "seems to show: car"),
    ],
)
def test_names_that_cannot_be_stored_leave_no_bundle(cli, tmp_path, arguments, message):
    assert message in cli("export", "nano", *arguments)[2]
    assert not list(tmp_path.glob("bundle/*"))
