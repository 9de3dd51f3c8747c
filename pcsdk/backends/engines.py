"""Build TensorRT engines, cache them, and open them as a back end."""

import hashlib
import json
import logging
import tempfile
from dataclasses import asdict
from pathlib import Path

from pcsdk.backends import engine_folder, provenance, trt
from pcsdk.backends.contract import FEATURES, PIXELS, Backend, Graph, GraphFiles, Profile
from pcsdk.backends.engine_folder import Recipe
from pcsdk.backends.replay import ReplayBackend, ReplayGraph
from pcsdk.errors import BackendError, ModelError
from pcsdk.formats.bundle import ALIGN, FEATURE_STRIDE, Bundle, Manifest, graph_name
from pcsdk.io.files import cache_root, write_atomically

PRECISION = "fp16"
USUAL_SIZE = (384, 608)  # height and width, which TensorRT tunes its kernels for
BUILD_REVISION = 1  # raise it when `trt.build_plan` changes its options, so that cached engines are built again

log = logging.getLogger(__name__)


def build_engines(bundle: Bundle, folder: Path | None = None) -> Path:
    """Return an engine folder for this machine, in the cache by default. Builds only if it is missing or stale."""
    recipe = _recipe(bundle)
    try:
        destination = _cache_entry(recipe) if folder is None else folder.resolve()
        if engine_folder.holds(destination, recipe, bundle):
            return destination
        if folder is not None:
            engine_folder.check_replaceable(destination)
        destination.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=destination.parent).close()  # fail now rather than after the build
        log.warning("Building engines for %s with %s. This can take minutes.", bundle.manifest.name, recipe.target)
        plans = {
            stage: trt.build_plan(bundle.graph(stage, PRECISION), profile)
            for stage, profile in profiles(bundle.manifest).items()
        }
        if folder is not None:
            engine_folder.check_replaceable(destination)  # files may have arrived in the meantime
        engine_folder.write(destination, recipe, bundle, plans)
    except OSError as error:
        raise BackendError(f"Cannot write the engines ({error}). Name another folder, or set PCSDK_CACHE.") from error
    return destination


def cached_engines(bundle: Bundle) -> Path | None:
    """Find engines that were built for this machine. Imports TensorRT only if the bundle has some in the cache."""
    if not any(cache_folder().glob(f"{bundle.id}-*")):
        return None
    folder = _cache_entry(_recipe(bundle))
    return folder if engine_folder.is_engine_folder(folder) else None


def open_engines(bundle: Bundle, folder: Path) -> Backend:
    recipe, plans = engine_folder.read(folder)
    if recipe.bundle != bundle.id:
        raise ModelError(f"The engines in {folder} were built from other weights. Run `pcsdk build` again.")
    if recipe.target != (target := trt.current_target()):
        raise BackendError(
            f"The engines in {folder} were built for {recipe.target}, and this is {target}. "
            f"Run: pcsdk build {folder} --out {folder}"
        )
    encoder, decoder = trt.Engine(plans["encoder"], PIXELS), trt.Engine(plans["decoder"], FEATURES)
    return ReplayBackend("tensorrt", encoder.context, decoder.context, bundle.manifest.tile)


def open_graph_engine(files: GraphFiles) -> Graph:
    """Load a lone graph's engine from the cache, where it is built on first use."""
    recipe = Recipe(files.id, trt.current_target(), _digest([asdict(files.profile), PRECISION, BUILD_REVISION]))
    entry = _cache_entry(recipe)
    stored = entry.read_bytes() if entry.exists() else b""
    if hashlib.sha256(plan := stored[32:]).digest() != stored[:32]:
        log.warning("Building the %s engine with %s. This can take minutes.", files.stage, recipe.target)
        plan = trt.build_plan(files.folder / graph_name(files.stage, PRECISION), files.profile)
        write_atomically(entry, hashlib.sha256(plan).digest() + plan)
    return ReplayGraph(trt.Engine(plan, files.profile.input).context, files.profile)


def profiles(manifest: Manifest) -> dict[str, Profile]:
    tile = manifest.tile
    sizes = [(ALIGN, ALIGN), (min(USUAL_SIZE[0], tile), min(USUAL_SIZE[1], tile)), (tile, tile)]
    pixels = [(1, height, width, 3) for height, width in sizes]
    features = [(1, manifest.channels, height // FEATURE_STRIDE, width // FEATURE_STRIDE) for height, width in sizes]
    return {"encoder": Profile(PIXELS, *pixels), "decoder": Profile(FEATURES, *features)}


def cache_folder() -> Path:
    return cache_root() / "engines"


def _cache_entry(recipe: Recipe) -> Path:
    entry = cache_folder() / f"{recipe.bundle}-{_digest(asdict(recipe))}"
    if entry.exists() and not provenance.is_own(entry):
        raise BackendError(f"{entry} belongs to another user. Set PCSDK_CACHE to a folder of your own.")
    return entry


def _recipe(bundle: Bundle) -> Recipe:
    shapes = {stage: asdict(profile) for stage, profile in profiles(bundle.manifest).items()}
    settings = [asdict(bundle.manifest), shapes, PRECISION, BUILD_REVISION, engine_folder.FORMAT]
    return Recipe(bundle.id, trt.current_target(), _digest(settings))


def _digest(fields: object) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]
