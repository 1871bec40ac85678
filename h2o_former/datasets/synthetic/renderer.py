"""Paints a take from far to near: colours in one picture, light in another that is blurred over it."""

from collections.abc import Iterator

import cv2
import numpy as np

from h2o_former.datasets.synthetic.hands import CAPSULES, LIMBS, RADII, SLEEVE
from h2o_former.datasets.synthetic.objects import BOXES, FACES, face_pictures
from h2o_former.datasets.synthetic.poses import unit
from h2o_former.datasets.synthetic.tables import draw_table
from h2o_former.datasets.synthetic.takes import Take
from h2o_former.geometry.camera import NEAREST_DEPTH_M, Camera

_SUBPIXEL_BITS = 4
# OpenCV's smooth edges lie this far outside the outline that it is given.
_EDGE_GROWTH_PX = 0.6
_FULL_LIGHT = 200
# A round limb is nested strips, each narrower and brighter than the last.
_STRIP_WIDTHS = np.array([1, 0.88, 0.72, 0.52, 0.28])
_STRIP_LIGHT = (132, 162, 186, 204, 216)
_CAP_ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 7)
_FACE_CORNERS = np.array([[1, -1, -1], [1, 1, -1], [1, 1, 1], [1, -1, 1]]) @ FACES / 2


def _pixels(points: np.ndarray, camera: Camera) -> np.ndarray:
    depth = points[..., 2:].clip(NEAREST_DEPTH_M)
    return points[..., :2] / depth * (camera.fx, camera.fy) + (camera.cx, camera.cy)


def _fixed_point(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.rint(pixels * 2**_SUBPIXEL_BITS), dtype=np.int32)


def _strips(
    nodes: np.ndarray, radii: np.ndarray, camera: Camera, widths: np.ndarray, lamp: complex
) -> np.ndarray:
    """Outlines (T, 2 * capsules, strips, vertices, 2) of both arms. Narrow strips lean towards the lamp."""
    # Pixels are complex numbers here, so that a product turns them.
    centres = (_pixels(nodes, camera) @ np.array([1, 1j]))[..., CAPSULES, None, None]
    radii = (radii * camera.fx / nodes[..., 2].clip(0.1) - _EDGE_GROWTH_PX).clip(0.1)[
        ..., CAPSULES, None, None
    ]
    along = np.exp(1j * np.angle(np.diff(centres, axis=3)))
    width, cos, sin = widths[:, None], np.cos(_CAP_ANGLES), np.sin(_CAP_ANGLES)
    # Every strip starts at full length, so no dark rim parts a finger from its knuckle.
    caps = np.stack([-cos - 1j * width * sin, width * (cos + 1j * sin)])
    caps = np.tile(caps, (len(CAPSULES), 1, 1, 1))
    caps[SLEEVE].real *= 0.3  # A cuff is nearly flat.
    outlines = centres + radii * along * (caps + 1j * (1 - width) * (lamp / along).imag)
    outlines = outlines.swapaxes(3, 4).reshape(len(nodes), -1, len(widths), 2 * len(_CAP_ANGLES))
    return _fixed_point(np.stack([outlines.real, outlines.imag], axis=-1))


class Renderer:
    """One take under one light. Whatever can be is worked out for all frames at once."""

    def __init__(self, take: Take, camera: Camera, rng: np.random.Generator) -> None:
        self.take, self.camera = take, camera
        self.size = camera.width, camera.height
        self.table, table_to_world = draw_table(camera.fx / 0.55, rng)
        world_to_camera = np.linalg.inv(take.camera_to_world)[:, :3]
        self.table_to_image = camera.matrix @ world_to_camera @ table_to_world
        self.tint = np.diag(rng.uniform(0.88, 1.05) * rng.uniform(0.97, 1.03, 3))
        lamp = unit(np.array([rng.uniform(-0.6, 0.6), rng.uniform(-0.6, 0.1), 1]))
        self.lamps = world_to_camera[..., :3] @ lamp

        radii = RADII * take.subject.hand_scale
        self.strips = _strips(take.arms, radii, camera, _STRIP_WIDTHS, complex(*self.lamps[0, :2]) * 0.9)
        self.middles = take.arms[:, :, CAPSULES].mean(3).reshape(len(take.arms), -1, 3)
        self.limbs = np.concatenate([LIMBS, LIMBS + LIMBS.max() + 1])
        self.colours = ([take.subject.skin] * SLEEVE + [take.subject.sleeve]) * 2
        # A limb lies at the mean depth of its capsules, and a sleeve always covers its own arm.
        members = self.limbs[:, None] == self.limbs
        depths = (self.middles[..., 2] @ members / members.sum(0)).reshape(-1, 2, len(CAPSULES))
        depths[..., SLEEVE] = depths[..., SLEEVE - 1] - 1e-3
        self.far_to_near = np.argsort(-depths.reshape(len(depths), -1), kind="stable")

        # Shadows are points slid along the light onto the table.
        slide = np.eye(4) - np.outer([*lamp / lamp[2], 0], [0, 0, 1, 0])
        self.onto_table = world_to_camera @ slide @ take.camera_to_world
        cast = (
            take.arms @ self.onto_table[:, None, :, :3].swapaxes(2, 3) + self.onto_table[:, None, None, :, 3]
        )
        self.shadow_camera = camera.resized(camera.width // 4, camera.height // 4)
        self.shadows = _strips(cast, radii, self.shadow_camera, _STRIP_WIDTHS[:1], 0)[:, :, 0]

    def __iter__(self) -> Iterator[np.ndarray]:
        """Each frame as (height, width, 3) RGB bytes."""
        for frame in range(len(self.take.objects)):
            colour, light = self.layers(frame)
            light = cv2.cvtColor(cv2.GaussianBlur(light, (0, 0), self.camera.fx / 200), cv2.COLOR_GRAY2RGB)
            yield cv2.transform(cv2.multiply(colour, light, scale=1 / _FULL_LIGHT), self.tint)

    def layers(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame's unlit colours, and the light that falls on them."""
        name = self.take.objects[frame]
        colour = cv2.warpPerspective(
            self.table, self.table_to_image[frame], self.size, borderMode=cv2.BORDER_REPLICATE
        )
        light = self._shadows(frame, name)
        order = self.far_to_near[frame]
        if name:
            rotation, centre = np.split(self.take.object_to_camera[frame, :3], [3], axis=1)
            normals = FACES[:, 0] @ rotation.T
            planes = normals @ centre[:, 0] + np.abs(FACES[:, 0]) @ BOXES[name].size / 2
            facing = np.flatnonzero(planes < 0)
            # A box cannot hide what lies outside any of the faces that the camera sees.
            clear = (self.middles[frame, order] @ normals[facing].T > planes[facing]).any(1)
            self._paint_capsules(colour, light, frame, order[~clear])
            self._paint_box(colour, light, frame, name, facing)
            order = order[clear]
        self._paint_capsules(colour, light, frame, order)
        return colour, light

    def _shadows(self, frame: int, name: str | None) -> np.ndarray:
        camera = self.shadow_camera
        light = np.full((camera.height, camera.width), _FULL_LIGHT, np.uint8)
        outlines = list(self.shadows[frame])
        if name:
            cast = self.onto_table[frame] @ self.take.object_to_camera[frame]
            corners = BOXES[name].points[1:9] @ cast[:, :3].T + cast[:, 3]
            outlines.append(cv2.convexHull(_fixed_point(_pixels(corners, camera))))
        for outline in outlines:
            cv2.fillConvexPoly(light, outline, 158, cv2.LINE_8, _SUBPIXEL_BITS)
        return cv2.resize(cv2.GaussianBlur(light, (0, 0), camera.fx / 40), self.size)

    def _paint_capsules(self, colour: np.ndarray, light: np.ndarray, frame: int, order: np.ndarray) -> None:
        strips = self.strips[frame]
        for limb in np.split(order, np.flatnonzero(np.diff(self.limbs[order])) + 1):
            capsules = limb.tolist()
            for capsule in capsules:
                cv2.fillConvexPoly(
                    colour, strips[capsule, 0], self.colours[capsule], cv2.LINE_AA, _SUBPIXEL_BITS
                )
            for strip, level in enumerate(_STRIP_LIGHT):
                for capsule in capsules:
                    cv2.fillConvexPoly(light, strips[capsule, strip], level, cv2.LINE_8, _SUBPIXEL_BITS)

    def _paint_box(
        self, colour: np.ndarray, light: np.ndarray, frame: int, name: str, faces: np.ndarray
    ) -> None:
        box, placement = BOXES[name], self.take.object_to_camera[frame, :3]
        size = box.size - 2 * _EDGE_GROWTH_PX * placement[2, 3] / self.camera.fx
        corners = _pixels(_FACE_CORNERS * size @ placement[:, :3].T + placement[:, 3], self.camera)
        levels = _FULL_LIGHT * (0.8 + 0.24 * FACES[:, 0] @ placement[:, :3].T @ self.lamps[frame])
        for face in faces:
            outline = _fixed_point(corners[face])
            cv2.fillConvexPoly(colour, outline, box.paper, cv2.LINE_AA, _SUBPIXEL_BITS)
            cv2.fillConvexPoly(light, outline, levels[face], cv2.LINE_8, _SUBPIXEL_BITS)
            left, top = np.ceil(corners[face].min(0)).astype(int).clip(0)
            right, bottom = np.ceil(corners[face].max(0)).astype(int).clip(0)
            window = colour[top:bottom, left:right]
            # A face seen edge-on has no room for its print.
            if window.size and cv2.contourArea(outline) > 4 * 4**_SUBPIXEL_BITS:
                picture = face_pictures(name, self.camera.fx / 0.45)[face]
                source = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * picture.shape[1::-1] - 0.5
                target = corners[face] - (left, top)
                warp = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
                cv2.warpPerspective(
                    picture, warp, window.shape[1::-1], window, borderMode=cv2.BORDER_TRANSPARENT
                )
