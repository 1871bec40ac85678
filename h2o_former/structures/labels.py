"""The names of objects, verbs and actions. Indices count from 0; H2O's files count from 1."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

_OPPOSITE_VERBS = (("grab", "place"), ("open", "close"), ("take out", "put in"))


@dataclass(frozen=True)
class LabelSet:
    """Action i is verb `action_verbs[i]` done to object `action_objects[i]`, which is -1 for none."""

    objects: tuple[str, ...]
    verbs: tuple[str, ...]
    actions: tuple[str, ...]
    action_verbs: tuple[int, ...]
    action_objects: tuple[int, ...]

    @classmethod
    def from_actions(cls, actions: Sequence[tuple[str, str, str]]) -> "LabelSet":
        """From (name, verb, object) rows. Verbs and objects are numbered as they first appear."""
        names, verbs, objects = zip(*actions, strict=True)
        verb_names, object_names = tuple(dict.fromkeys(verbs)), tuple(dict.fromkeys(objects))
        indices = tuple(map(verb_names.index, verbs)), tuple(map(object_names.index, objects))
        return cls(object_names, verb_names, names, *indices)

    @classmethod
    def from_dict(cls, plain: Mapping[str, Sequence[Any]]) -> "LabelSet":
        return cls(**{name: tuple(values) for name, values in plain.items()})

    def to_dict(self) -> dict[str, list[Any]]:
        return {name: list(values) for name, values in asdict(self).items()}

    def with_background(self) -> "LabelSet":
        """With a last action and verb for the times when nothing is happening."""
        actions, verbs = (*self.actions, "none"), (*self.verbs, "none")
        return LabelSet(
            self.objects, verbs, actions, (*self.action_verbs, len(self.verbs)), (*self.action_objects, -1)
        )

    def opposites(self) -> dict[int, int]:
        """For each action that has one, the action that undoes it on the same object."""
        undoes = dict(_OPPOSITE_VERBS) | {second: first for first, second in _OPPOSITE_VERBS}
        parts = zip(self.action_verbs, self.action_objects, strict=True)
        actions = {(self.verbs[verb], thing): action for action, (verb, thing) in enumerate(parts)}
        return {
            action: actions[undoes[verb], thing]
            for (verb, thing), action in actions.items()
            if thing >= 0 and (undoes.get(verb), thing) in actions
        }


_H2O_OBJECTS = "book espresso lotion spray milk cocoa chips cappuccino"
_H2O_ACTIONS = {
    "grab": _H2O_OBJECTS,
    "place": _H2O_OBJECTS,
    "open": "lotion milk chips",
    "close": "lotion milk chips",
    "pour": "milk",
    "take out": "espresso cocoa chips cappuccino",
    "put in": "espresso cocoa cappuccino",
    "apply": "lotion spray",
    "read": "book espresso",
    "spray": "spray",
    "squeeze": "lotion",
}
H2O_LABELS = LabelSet.from_actions(
    [(f"{verb} {thing}", verb, thing) for verb, things in _H2O_ACTIONS.items() for thing in things.split()]
)
