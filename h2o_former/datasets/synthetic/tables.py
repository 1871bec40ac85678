"""Backgrounds: a cluttered table seen from above."""

import cv2
import numpy as np

_LEFT_M, _FAR_M, _WIDTH_M, _DEPTH_M = -1.1, 0.9, 2.2, 1.4
_TOPS = ((206, 204, 198), (186, 152, 112), (120, 92, 70), (150, 156, 162), (84, 90, 98), (195, 185, 160))


def draw_table(pixels_per_m: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB picture, and the matrix (4, 3) from its pixels to the world, both homogeneous."""
    size = round(_WIDTH_M * pixels_per_m), round(_DEPTH_M * pixels_per_m)
    picture = np.full((size[1], size[0], 3), rng.integers(30, 110) + rng.integers(0, 16, 3), np.uint8)

    def fill(outline: np.ndarray, colour: np.ndarray) -> None:
        pixels = (outline - (_LEFT_M, _FAR_M)) * (pixels_per_m, -pixels_per_m)
        cv2.fillConvexPoly(picture, (pixels * 16).astype(np.int32), colour.tolist(), cv2.LINE_AA, 4)

    def shape(sides: int, half: np.ndarray, angle: float) -> np.ndarray:
        around = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        outline = np.stack([np.cos(around), np.sin(around)], axis=1) * half / np.cos(np.pi / sides)
        return outline @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]

    def muted() -> np.ndarray:
        return rng.uniform(70, 205) + rng.uniform(-28, 28, 3)

    top = rng.choice(_TOPS) + rng.uniform(-12, 12) + rng.uniform(-5, 5, 3)
    fill(shape(4, rng.uniform((0.6, 0.4), (1, 0.55)), rng.normal(0, 0.08)) + np.array([0, 0.1]), top)
    if rng.random() < 0.6:  # A cloth, plain or checked.
        half, angle, cloth = rng.uniform((0.22, 0.16), (0.4, 0.28)), rng.normal(0, 0.15), muted()
        fill(shape(4, half, angle), cloth)
        corners = shape(4, half, angle)
        thread = cloth + rng.choice([-28, 28])
        for at in np.linspace(-0.9, 0.9, rng.choice([0, 7, 11])):
            fill(shape(4, half * (1, 0.025), angle) + at * corners[:2].mean(0), thread)
            fill(shape(4, half * (0.018, 1), angle) + at * corners[1:3].mean(0), thread)
    for _ in range(rng.integers(6, 15)):  # Papers, saucers and pens, clear of the middle.
        bearing = rng.uniform(-0.3, np.pi + 0.3)
        centre = np.array([np.cos(bearing), 0.7 * np.sin(bearing)]) * rng.uniform(0.32, 0.6)
        sides, extent = ((4, (0.06, 0.085)), (24, (0.045, 0.045)), (4, (0.006, 0.07)))[rng.integers(3)]
        outline, colour = (
            shape(sides, np.array(extent) * rng.uniform(0.6, 1.2), rng.uniform(0, np.pi)),
            muted(),
        )
        fill(centre + outline + (0.004, -0.005), top * 0.6)
        fill(centre + outline, colour)
        fill(centre + outline * 0.7, colour * rng.uniform(0.7, 1.25))

    def noise(rows: int, columns: int, strength: float) -> np.ndarray:
        field = rng.normal(0, strength, (rows, columns)).astype(np.float32)
        return cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)

    light = 128 * (1 + noise(4, 5, 0.06) + noise(160, 14, rng.uniform(0.005, 0.03)))
    picture = cv2.multiply(picture, cv2.cvtColor(light.astype(np.uint8), cv2.COLOR_GRAY2RGB), scale=1 / 128)
    step = 1 / pixels_per_m
    return picture, np.array([[step, 0, _LEFT_M], [0, -step, _FAR_M], [0, 0, 0], [0, 0, 1]])
