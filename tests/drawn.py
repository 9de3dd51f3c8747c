"""Simple pictures whose counts are exact. They share no code with the training scenes."""

import json

import cv2
import numpy as np

RED, BLUE, YELLOW = (50, 50, 210), (200, 110, 40), (40, 200, 230)


def ground(width=480, height=360):
    noise = cv2.resize(np.random.default_rng(0).normal(0, 4, (height // 8, width // 8)), (width, height))
    return (noise[..., None] + (175, 185, 180)).astype(np.uint8)


def places(count, width=480, height=360, gap=56, seed=0):
    """Centres on a shaken grid, no nearer than three quarters of the gap."""
    rng = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(*(np.arange(0.7 * gap, side - 0.6 * gap, gap) for side in (width, height))), 2)
    chosen = rng.permutation(grid.reshape(-1, 2))[:count]
    assert len(chosen) == count
    return (chosen + rng.uniform(-gap / 8, gap / 8, chosen.shape)).round().astype(int)


def ball(frame, centre, radius=15, colour=RED):
    x, y = map(int, centre)
    for step in range(6):
        shade = np.clip(np.multiply(colour, 0.6 + 0.1 * step) + 2 * step**2, 0, 255).tolist()
        shift = round(radius * step * 0.05)
        cv2.circle(frame, (x - shift, y - shift), round(radius * (1 - step * 0.14)), shade, -1, cv2.LINE_AA)


def cross(frame, centre, radius=16, colour=BLUE):
    for reach in np.array([[radius, radius // 4], [radius // 4, radius]]):
        cv2.rectangle(frame, (centre - reach).tolist(), (centre + reach).tolist(), colour, -1)


def balls(count, width=480, height=360, radius=15, seed=0):
    frame, centres = ground(width, height), places(count, width, height, radius * 3.7, seed)
    for centre in centres:
        ball(frame, centre, radius)
    return frame, centres


def with_tiny(small):
    """Twelve large balls beside eighty small red things, and a box on a large one."""
    frame, large = ground(960, 720), places(12, 480, 720, gap=120)
    for centre in large:
        ball(frame, centre, radius=30)
    for centre in places(80, 420, 600, gap=34) + np.array([520, 60]):
        small(frame, centre, radius=13, colour=RED)
    return frame, box(large[0], 30)


def box(centre, radius=15):
    return [*(centre - radius - 1).tolist(), *(centre + radius + 1).tolist()]


def text(numbers):
    return ",".join(map(str, numbers))


def write_set(folder, scenes, dots=False):
    """Save (frame, centres) pairs as a COCO folder."""
    (folder / "images").mkdir(parents=True)
    images, labels = [], []
    for number, (frame, centres) in enumerate(scenes):
        cv2.imwrite(str(folder / "images" / f"{number}.png"), frame)
        images.append({"id": number, "file_name": f"images/{number}.png"})
        for x, y in centres.tolist():
            where = {"keypoints": [x, y, 2]} if dots else {"bbox": [x - 16, y - 16, 32, 32]}
            labels.append({"image_id": number, "category_id": 1, **where})
    coco = {"images": images, "annotations": labels, "categories": [{"id": 1, "name": "ball"}]}
    (folder / "annotations.json").write_text(json.dumps(coco))
    return folder
