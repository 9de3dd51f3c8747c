"""Watch and steer the configured cameras. A client can only pick one by its name."""

import time
from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from pcsdk.formats.prompt import Prompt
from pcsdk.server.answers import CameraStatus, Chart, as_csv
from pcsdk.server.camera import Camera
from pcsdk.server.history import KEPT_ROWS, ROW_SECONDS
from pcsdk.server.workers import Workers
from pcsdk.video.zones import Zones

# These bodies are files as pcsdk saves them, which its own readers check.
_FILE_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


def camera_routes(cameras: Mapping[str, Camera], workers: Workers) -> APIRouter:
    router = APIRouter(tags=["cameras"])

    async def find(name: str) -> Camera:
        if name not in cameras:
            raise HTTPException(404, "There is no such camera. Cameras are added with `pcsdk serve --camera`.")
        return cameras[name]

    named = Depends(find)

    @router.get("/api/cameras")
    def list_cameras() -> list[CameraStatus]:
        return [camera.status() for camera in cameras.values()]

    @router.get("/api/cameras/{name}")
    def get_camera(camera: Camera = named, picture: bool = False, seen: int | None = None) -> CameraStatus:
        """The latest counts. With `picture`, their frame too, unless its number is `seen`."""
        return camera.status(picture, seen)

    @router.get("/api/cameras/{name}/prompt")
    def get_prompt(camera: Camera = named) -> Response:
        if (prompt := camera.prompt) is None:
            raise HTTPException(404, "This camera has no prompt. Mark an object first.")
        return Response(prompt.to_bytes(), media_type="application/json")

    @router.put("/api/cameras/{name}/prompt", openapi_extra=_FILE_BODY)
    async def set_prompt(request: Request, camera: Camera = named) -> CameraStatus:
        """Count what this prompt file shows. The lines' totals start again."""
        content = await request.body()
        prompt = await workers.run(request, lambda: Prompt.from_bytes(content))
        workers.limits.check_work(prompt, camera.shape)
        camera.prompt = prompt
        return camera.status()

    @router.delete("/api/cameras/{name}/prompt")
    def stop_counting(camera: Camera = named) -> CameraStatus:
        camera.prompt = None
        return camera.status()

    @router.get("/api/cameras/{name}/zones")
    def get_zones(camera: Camera = named) -> dict[str, Any]:
        return camera.zones.to_dict()

    @router.put("/api/cameras/{name}/zones", openapi_extra=_FILE_BODY)
    async def set_zones(request: Request, camera: Camera = named) -> CameraStatus:
        """Replace the zones and lines with this zones file's."""
        content = await request.body()
        zones = await workers.run(request, lambda: Zones.from_bytes(content))
        if shape := camera.shape:
            zones.check_within(shape)
        camera.zones = zones
        return camera.status()

    @router.get("/api/cameras/{name}/history")
    def get_history(
        camera: Camera = named,
        series: str = "count",
        seconds: Annotated[float, Query(ge=1, le=KEPT_ROWS * ROW_SECONDS)] = 600,
    ) -> Chart:
        """One column of the CSV over the last `seconds`, thinned for a chart."""
        return camera.history.chart(series, seconds, time.monotonic())

    @router.get(
        "/api/cameras/{name}/history.csv",
        response_class=StreamingResponse,
        responses={200: {"content": {"text/csv": {}}}},
    )
    def get_history_as_csv(camera: Camera = named) -> Response:
        """A row a second for the last day, with the columns of `pcsdk stream --csv`."""
        return as_csv(*camera.history.table())

    return router
