import json
import signal
import subprocess
import sys
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from drawn import balls, box, write_set

import pcsdk

torch = pytest.importorskip("torch")

from pcsdk.training import ARCHITECTURES, Library, Network, Recipe, Trainer, load_network, torch_counter  # noqa: E402
from pcsdk.training.batches import Batches  # noqa: E402
from pcsdk.training.checkpoints import read, save_network, write  # noqa: E402
from pcsdk.training.losses import match_peaks  # noqa: E402
from pcsdk.training.objective import Objective  # noqa: E402
from pcsdk.training.recipe import LOSSES  # noqa: E402
from pcsdk.training.scenes.compounds import join  # noqa: E402
from pcsdk.training.targets import DENSITY, PEAK  # noqa: E402
from pcsdk.training.trainer import STATE  # noqa: E402

QUICK = Recipe(updates=4, batch=1, sides=(128,), freeze="none")


def tiny(**changes):
    torch.manual_seed(0)
    return Network(replace(ARCHITECTURES["tiny"], **changes))


def error(counter):
    scenes = [balls(count, seed=100 + count) for count in (5, 14, 26)]
    return np.mean([abs(counter.count(f, box=box(at[0])).count / len(at) - 1) for f, at in scenes])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_set(root / "train" / "boxes", [balls(count, seed=count) for count in (8, 20, 35)])
    write_set(root / "train" / "dots", [balls(30)], dots=True)
    (root / "cutouts" / "own" / "wedge").mkdir(parents=True)
    wedge = cv2.fillConvexPoly(
        np.zeros((60, 60, 4), np.uint8), np.array([(2, 57), (30, 2), (57, 57)]), (0, 200, 0, 255)
    )
    cv2.imwrite(str(root / "cutouts" / "own" / "wedge" / "0.png"), wedge)
    return Library(root)


def test_a_tiny_model_learns_to_count_and_exports(library, tmp_path):
    from pcsdk.export import export_bundle

    network = tiny()
    assert error(torch_counter(network.eval())) > 0.8
    recipe = replace(QUICK, updates=200, batch=2, rate=2e-3, photo_share=0.7)
    trained = Trainer(network, recipe, tmp_path / "run", "cpu").run(library)
    assert error(torch_counter(trained)) < 0.1
    export_bundle(load_network(tmp_path / "run"), tmp_path / "bundle")
    assert error(pcsdk.Counter(tmp_path / "bundle", backend="cpu")) < 0.1


def test_each_variant_trains_differently(library, tmp_path):
    runs = [({}, {"loss": loss}) for loss in LOSSES]
    runs += [({"replace_token": True}, {}), ({"steps": 1}, {}), ({"steps": 3}, {}), ({}, {"contrastive": False})]
    weights = [tiny().decoder.out.weight]
    for number, (shape, recipe) in enumerate(runs):
        trained = Trainer(tiny(**shape), replace(QUICK, **recipe), tmp_path / str(number), "cpu").run(library)
        assert load_network(tmp_path / str(number)).architecture == trained.architecture
        weights.append(trained.decoder.out.weight)
    assert all(weight.isfinite().all() for weight in weights)
    assert len({weight.detach().contiguous().numpy().tobytes() for weight in weights}) == len(weights)


def test_a_stopped_run_resumes_to_the_same_weights(library, tmp_path):
    def stop(_):
        raise KeyboardInterrupt

    recipe = replace(QUICK, updates=8)
    whole = Trainer(tiny(), recipe, tmp_path / "whole", "cpu").run(library)
    with pytest.raises(KeyboardInterrupt):
        Trainer(tiny(), recipe, tmp_path / "parts", "cpu").run(library, stop)
    with pytest.raises(pcsdk.InputError, match="other settings"):
        Trainer(tiny(), replace(recipe, loss="both"), tmp_path / "parts", "cpu")
    resumed = Trainer(tiny(), recipe, tmp_path / "parts", "cpu")
    assert resumed.updates == 2
    torch.testing.assert_close(resumed.run(library).state_dict(), whole.state_dict())


def test_the_command_resumes_after_a_kill(cli):
    write_set(Path("val"), [balls(5)])
    arguments = ["train", "--new", "tiny", "--batch", "1", "--save-every", "0", "--val", "val", "-o", "run"]
    with subprocess.Popen([sys.executable, "-m", "pcsdk", *arguments], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path("run", STATE).exists():
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGKILL)
    reached = read(Path("run", STATE))[2]["at"][0]
    status, output, _ = cli(*arguments, "--updates", reached + 2)
    assert status == 0 and f"Resuming at update {reached}" in output and "100%: validation error" in output
    assert read(Path("run", STATE))[2]["at"][0] == reached + 2


@pytest.mark.parametrize("contrastive", [True, False])
def test_batches_have_exact_targets(library, contrastive):
    batch = next(iter(Batches(library, 48 * 128**2, (128,), 0.4, contrastive, seed=0)))
    counts = (~batch.objects[..., 0].isnan()).sum(1)
    torch.testing.assert_close(batch.truth[:, DENSITY].sum((1, 2)), counts.float())
    assert ((batch.truth[:, PEAK] == 1).sum((1, 2)) >= 0.8 * counts).all()
    torch.testing.assert_close(batch.masks.sum((2, 3)), torch.ones(batch.masks.shape[:2]))
    assert (counts == 0).any() == contrastive and (batch.asked != batch.shown)[counts == 0].all()


def test_an_object_takes_its_highest_peak_and_leaves_the_next_to_its_neighbour():
    heights = torch.zeros(2, 16, 16)
    heights[:, 2, [2, 4, 6, 15]] = torch.tensor([0.5, 0.9, 0.7, 1.0])
    objects = torch.tensor([[16.0, 10, 24, 24], [20, 10, 24, 24]]).repeat(2, 1, 1)
    objects[1, 1] = torch.nan
    assert match_peaks(heights, objects).nonzero().tolist() == [[0, 2, 4], [0, 2, 6], [1, 2, 4]]
    assert not match_peaks(heights, objects[:, :0]).any()


def test_a_cropped_prompt_is_encoded_from_its_crop(library):
    batch = next(iter(Batches(library, 8 * 128**2, (128,), 0.4, True, seed=0, crop_share=1)))
    batch = batch.questions(batch.cropped)
    loss = partial(Objective(QUICK, torch.float32), tiny(steps=1).eval())
    assert len(batch.asked) >= 8 and loss(batch._replace(masks=0 * batch.masks)) == loss(batch)
    assert loss(batch._replace(crops=255 - batch.crops)) != loss(batch)


@pytest.mark.parametrize("seed", range(5))
def test_a_compound_is_one_piece_with_its_head_on_top(seed):
    body, head = (
        cv2.circle(np.zeros((40, 40, 4), np.uint8), (20, 20), 19, colour, -1)
        for colour in [(255, 0, 0, 255), (0, 0, 255, 255)]
    )
    for sprite in join(np.random.default_rng(seed), [body], [head]):
        assert cv2.connectedComponents(sprite[..., 3] // 128)[0] == 2  # the ground, and the object
        top, bottom = sprite[[3, -4], sprite.shape[1] // 2]
        assert top[2] > top[0] == 0 and bottom[0] > bottom[2] == 0


@pytest.mark.parametrize("name", ["nano", "base"])
def test_shipped_models_load_in_pytorch_and_train_further(name, library, tmp_path):
    network, marks = load_network(name), {"frame": pcsdk.SAMPLE, "box": pcsdk.SAMPLE_BOX}
    exported = pcsdk.Counter(name, precision="fp32").count(**marks)
    assert torch_counter(network).count(**marks).points == pytest.approx(exported.points, abs=0.05)
    trained = Trainer(network, replace(QUICK, freeze="early"), tmp_path, "cpu").run(library)
    assert not torch.equal(trained.decoder.out.weight, load_network(name).decoder.out.weight)
    assert error(torch_counter(trained)) < 0.1


def test_a_format_1_checkpoint_with_tuned_blocks_opens(tmp_path):
    network = tiny(depths=(1, 1), blocks=2)
    shape = {field: value for field, value in asdict(network.architecture).items() if field != "knower"}
    header = {"pcsdk": json.dumps({"format": 1, "architecture": shape})}
    pytest.importorskip("safetensors.torch").save_file(network.state_dict(), tmp_path / "old", header)
    pixels = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    torch.testing.assert_close(load_network(tmp_path / "old").encoder(pixels), network.eval().encoder(pixels))


def test_a_knower_is_stored_in_bytes_and_loses_nothing_when_saved_again(tmp_path, short_knower):
    network, file = tiny(knower=True), tmp_path / "weights"
    save_network(network, file, torch.float16)
    assert file.stat().st_size < 1.2 * sum(weight.numel() for weight in network.parameters())
    rounded = load_network(file)
    for name, weight in network.state_dict().items():
        assert (rounded.state_dict()[name] - weight).abs().max() <= weight.abs().max() / 250 + 1e-7
    save_network(rounded, file, torch.float16)
    torch.testing.assert_close(load_network(file).state_dict(), rounded.state_dict(), rtol=1e-6, atol=0)


def test_the_knower_is_never_trained(library, tmp_path, short_knower):
    trained = Trainer(tiny(knower=True), replace(QUICK, updates=1), tmp_path, "cpu").run(library).encoder
    start = tiny(knower=True).encoder
    torch.testing.assert_close(trained.knower.state_dict(), start.knower.state_dict(), rtol=0, atol=0)
    assert not torch.equal(trained.kind[0].weight, start.kind[0].weight)


def test_workers_make_the_same_run(library, tmp_path):
    recipe = replace(QUICK, updates=2, crop_share=0.5)
    alone, helped = (Trainer(tiny(), recipe, tmp_path / str(n), "cpu").run(library, workers=n) for n in (0, 2))
    torch.testing.assert_close(helped.state_dict(), alone.state_dict())


def test_training_never_overwrites_a_model(tmp_path):
    (tmp_path / "weights.safetensors").write_text("precious")
    with pytest.raises(pcsdk.InputError, match="already holds"):
        Trainer(tiny(), QUICK, tmp_path)
    with pytest.raises(pcsdk.ModelError, match="not a whole pcsdk checkpoint"):
        load_network(tmp_path)


def test_a_state_from_before_teaching_resumes(library, tmp_path):
    Trainer(tiny(), QUICK, tmp_path, "cpu").run(library, until=0.5)
    shape, tensors, header = read(tmp_path / STATE)
    first = "minutes", "updates", "loss", "contrastive", "freeze", "batch", "sides", "photo_share", "rate", "seed"
    write(tmp_path / STATE, shape, tensors, recipe={key: header["recipe"][key] for key in first}, at=header["at"])
    resumed = Trainer(tiny(), QUICK, tmp_path, "cpu")
    assert resumed.updates == 2 and resumed.run(library) and resumed.updates == 4
    write(tmp_path / STATE, shape, tensors, recipe=header["recipe"], at="far")
    with pytest.raises(pcsdk.ModelError, match="not a run's state"):
        Trainer(tiny(), QUICK, tmp_path, "cpu")


def test_float16_with_a_scaled_loss_learns_as_float32_does(library, tmp_path, monkeypatch):
    moves = []
    for precision in torch.float32, torch.float16:
        monkeypatch.setattr("pcsdk.training.trainer.fastest_precision", lambda _, precision=precision: precision)
        recipe = replace(QUICK, updates=2, freeze="encoder", sides=(96,))
        trained = Trainer(tiny(), recipe, tmp_path / str(precision), "cpu").run(library)
        moves.append((trained.decoder.out.weight - tiny().decoder.out.weight).flatten())
    assert not torch.equal(*moves) and torch.cosine_similarity(*moves, 0) > 0.9


@pytest.mark.parametrize(
    "change",
    [{"detail": 10**9}, {"tile": 10**6, "blocks": 1}, {"steps": 10**12}, {"depths": ()}, {"hidden": 1.5}, {"name": 3}],
)
def test_an_absurd_architecture_is_refused_before_it_is_built(change, tmp_path):
    write(tmp_path / "stranger", replace(ARCHITECTURES["tiny"], **change), {})
    with pytest.raises(pcsdk.ModelError, match=f"{next(iter(change))} must be"):
        load_network(tmp_path / "stranger")


def test_a_pickle_is_never_run_and_nan_is_refused(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Toucher(), tmp_path / "model.pt")
    with pytest.raises(pcsdk.ModelError, match="not a whole"):
        load_network(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()
    write(tmp_path / "nan", tiny().architecture, tiny().state_dict() | {"decoder.out.bias": torch.full((20,), np.nan)})
    with pytest.raises(pcsdk.ModelError, match="NaN"):
        load_network(tmp_path / "nan")


def test_rebuild_trains_twice_on_the_train_folder_and_exports(cli, monkeypatch):
    from pcsdk.cli import rebuild, train

    write_set(Path("data/train/balls"), [balls(9)])
    Path("data/val").mkdir()
    Path("data/val/annotations.json").write_text("never read")
    exported = []
    monkeypatch.setattr(train, "relative_error", lambda *_, **__: 0)
    monkeypatch.setattr("pcsdk.export.bundles.export_bundle", lambda *given: exported.append(given) or {})
    assert rebuild.main(["data", "--only", "tiny", "--share", "0.0004", "-o", "out"]) == 0
    logs = [Path("out", f"tiny-{stage}", "log.jsonl").read_text().splitlines()[-1] for stage in ("afresh", "tuned")]
    assert [json.loads(line)["updates"] for line in logs] == [1, 2] and exported[0][1] == Path("out/tiny")
    torch.testing.assert_close(exported[0][0].state_dict(), load_network("out/tiny-tuned").state_dict())
