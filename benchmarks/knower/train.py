"""Make a knower on a CPU: nano, with all of DINOv2-S beside it, and only the layers above the two trained."""

import argparse
import copy
from pathlib import Path

import numpy as np
import torch
from questions import Questions
from replay import Replay
from torch import Tensor, nn
from tqdm import trange

from pcsdk.training import ARCHITECTURES, Library, Network, load_network, save_network
from pcsdk.training.objective import fastest_precision

RATE = 2e-3
SHARES = {"encoder.kind": 0.25, "encoder.hints": 0.5, "decoder.out": 0.5}  # of the rate


@torch.no_grad()
def from_nano() -> Network:
    network = Network(ARCHITECTURES["knower"], pretrained=True).eval()
    anew = "encoder.kind", "decoder.wide"  # nano's wide branch is all but dead
    kept = {name: weight for name, weight in load_network("nano").state_dict().items() if not name.startswith(anew)}
    network.load_state_dict(kept, strict=False)
    for weight in *network.encoder.hints.parameters(), *network.decoder.wide[2].parameters():
        weight.zero_()
    network.encoder.trunk.requires_grad_(False)
    return network.to(memory_format=torch.channels_last)


@torch.no_grad()
def start_kinds(network: Network, replay: Replay) -> None:
    """The kind channels begin as the knower's principal components, half whitened and turned to be of one size."""
    cells = torch.cat([shard.wholes.maps()[-1].flatten(2).mT.flatten(0, 1)[::3].float() for shard in replay.shards])
    count = network.architecture.kind
    variances, axes = (one[..., -count:] for one in torch.linalg.eigh(cells.T.cov()))
    weight = (
        torch.linalg.qr(torch.randn(count, count))[0] @ (axes * variances**-0.25).T / variances.sqrt().mean().sqrt()
    )
    kind = network.encoder.kind.state_dict()
    kind["0.weight"].copy_(weight[..., None, None])
    kind["1.running_mean"].copy_(weight @ cells.mean(0))


def as_matrix(weight: Tensor) -> Tensor:
    """A view, since the convolutions keep their channels last."""
    return weight.detach().movedim(1, -1).view(len(weight), -1)


def tune(network: Network, replay: Replay, rng: np.random.Generator, updates: int) -> Network:
    """Muon for the matrices and Adam for the rest. Returns the weight average."""
    average, precision = copy.deepcopy(network), fastest_precision(torch.device("cpu"))
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    matrices = {name: as_matrix(one) for name, one in trained.items() if one.ndim > 1 and one[0].numel() > 3}
    groups = [
        {"params": [matrix], "lr": RATE * SHARES.get(".".join(name.split(".")[:2]), 1)}
        for name, matrix in matrices.items()
    ]
    optimisers = (
        torch.optim.Muon(groups, weight_decay=0.03, momentum=0.92, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([one for name, one in trained.items() if name not in matrices], RATE, (0.9, 0.98)),
    )
    paces = [
        torch.optim.lr_scheduler.LambdaLR(one, lambda done: min((done + 1) / 30, (1 - done / updates) / 0.8, 1))
        for one in optimisers
    ]
    for done in (bar := trange(updates)):
        shards = [replay.draw(), replay.draw()]
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
            loss = Questions(network, shards, rng).loss()
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(trained.values(), 2.0)
        for name, matrix in matrices.items():
            matrix.grad = as_matrix(trained[name].grad)  # type: ignore[arg-type]
        for optimiser, pace in zip(optimisers, paces, strict=True):
            optimiser.step()
            pace.step()
        for name, weight in trained.items():
            average.get_parameter(name).detach().lerp_(weight.detach(), max(8 / (done + 8), 0.005))
        bar.set_postfix(loss=f"{loss.item():.2f}", refresh=False)
    return average


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a library, with cutouts/, textures/ and train/")
    parser.add_argument("out", type=Path, help="the checkpoint to write")
    parser.add_argument("--updates", type=int, default=13_000)
    parser.add_argument("--reuse", type=int, default=4, help="times that a scene is learned from")
    parser.add_argument("--keep", type=int, default=2000, help="shards in memory, of 3.5 MB each")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    network, rng = from_nano(), np.random.default_rng(0)
    frozen = copy.deepcopy(network.encoder).to(fastest_precision(torch.device("cpu")))
    replay = Replay(Library(arguments.data), frozen, rng, arguments.reuse, arguments.keep)
    start_kinds(network, replay)
    save_network(tune(network, replay, rng, arguments.updates), arguments.out)


if __name__ == "__main__":
    main()
