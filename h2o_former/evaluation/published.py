"""Figures quoted from papers, by benchmark. None was measured with this code."""

_TOP1 = ("Top-1, %",)
_H_PLUS_O = "H+O (Tekin et al. 2019)"
_H2O_BASELINE = "H2O baseline (Kwon et al. 2021)"
_FROM_RGB = {
    "C2D": (76.10, 70.66),
    "I3D": (85.15, 75.21),
    "SlowFast": (86.00, 77.69),
    _H_PLUS_O: (80.49, 68.88),
    _H2O_BASELINE: (86.78, 79.25),
    "Cho and Baek 2022": (90.87, 87.19),
}

# For each benchmark, its columns and each method's figures.
PUBLISHED: dict[str, tuple[tuple[str, ...], dict[str, tuple[float | None, ...]]]] = {
    "H2O val, action from RGB": (_TOP1, {name: figures[:1] for name, figures in _FROM_RGB.items()}),
    "H2O test, action from RGB": (
        _TOP1,
        {name: figures[1:] for name, figures in _FROM_RGB.items()}
        | {
            "H2OTR (2023; at second hand)": (90.90,),
            "EffHandEgoNet (2024)": (91.32,),
            "SHARP (2024)": (91.73,),
        },
    ),
    "H2O test, action from ground-truth pose": (_TOP1, {"ISTA-Net (at second hand)": (89.09,)}),
    "H2O test, pose": (
        ("Left, mm", "Right, mm", "Object, mm"),
        {_H_PLUS_O: (41.42, 38.86, 48.06), _H2O_BASELINE: (41.45, 37.21, 47.90)},
    ),
    "FPHA test, action from ground-truth pose": (_TOP1, {"Sabater et al. 2021": (95.93,)}),
    "FPHA test, action from RGB": (
        _TOP1,
        {f"{_H_PLUS_O}, HP": (62.54,), f"{_H_PLUS_O}, HP+AC": (74.20,), f"{_H_PLUS_O}, HP+AC+OC": (82.43,)},
    ),
    "FPHA-HO test, action from ground-truth pose": (
        _TOP1,
        {
            "Garcia-Hernando et al. 2018, hand": (87.45,),
            "Garcia-Hernando et al. 2018, object": (74.45,),
            "Garcia-Hernando et al. 2018, both": (91.97,),
        },
    ),
    "FPHA-HO test, action from RGB": (
        _TOP1,
        {
            f"{_H_PLUS_O}, single image": (85.56,),
            f"{_H_PLUS_O}, hand": (89.47,),
            f"{_H_PLUS_O}, object": (85.71,),
            f"{_H_PLUS_O}, both": (94.73,),
            f"{_H_PLUS_O}, both with interaction": (96.99,),
        },
    ),
    "FPHA-HO test, pose": (
        ("Hand, mm", "Object, mm"),
        {
            f"{_H_PLUS_O}, hand only": (16.15, None),
            f"{_H_PLUS_O}, object only": (None, 28.27),
            f"{_H_PLUS_O}, both": (16.87, 25.54),
            f"{_H_PLUS_O}, both with classes": (15.81, 24.89),
        },
    ),
}
