"""Following hands from frame to frame: starting tracks, continuing them, and ending them."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from h2o_former.inference.hands.finder import (
    HandFinder,
    Square,
    close_up_squares,
    is_same_hand,
    search_squares,
    separation,
)
from h2o_former.inference.hands.frame import Frame
from h2o_former.inference.hands.track import SURE_PRESENCE, Track
from h2o_former.models.estimators.hands.crops import Observation
from h2o_former.structures.index import LONGEST_SKIP_S

# A track survives this long without a sure observation. A longer pause between frames starts afresh too.
LONGEST_GAP_S = 0.5
# One square is searched this often while a hand is missing, and otherwise only now and then, in case
# one of the two is somebody else's or no hand at all.
_SEARCH_EVERY_S, _IDLE_SEARCH_EVERY_S = 1 / 15, 1.0
# A hand whose elbow is further away may be somebody else's, so the search for the wearer's goes on.
_DOUBTFUL_ELBOW_M = 0.7
# A hand that reappears within this many crop sides of where one was lost continues that track.
_REJOIN_SEPARATION = 0.6
# A new hand is followed backwards through the frames of this long, as far as they fit in this memory.
_LOOK_BACK_S, _LOOK_BACK_BYTES = 2.0, 256 * 2**20
# Thumbnails of successive frames that correlate less than this show different scenes.
_CUT_CORRELATION = 0.5
# Frames are skipped if no joint moves further than this share of its crop's side over them. That is about
# 5 cm, and a straight line then describes the movement well.
_STEADY_MOVEMENT = 0.2


@dataclass
class _Step:
    """A frame, its number in the take, and the hands that were found in it."""

    number: int
    frame: Frame
    hands: dict[Track, Observation] = field(default_factory=dict)

    def record(self, track: Track, observation: Observation, stands_for: int = 1) -> None:
        track.add(self.number, self.frame.time, observation, stands_for)
        self.hands[track] = observation

    def already_has(self, observation: Observation) -> bool:
        return any(is_same_hand(observation, hand) for hand in self.hands.values())


class Follower:
    """The state of tracking through one take.

    Args:
        look_back: Whether a newly found hand is also followed backwards through the latest frames.
    """

    def __init__(self, finder: HandFinder, look_back: bool) -> None:
        self.finder, self.look_back = finder, look_back
        self._tracks: list[Track] = []
        self._recent: deque[_Step] = deque()
        self._thumbnail = np.zeros(0)
        self._frames = self._squares_searched = 0
        self._searches_due = self._speed = 0.0
        self._last: _Step | None = None

    def steps(self, frames: Iterable[Frame]) -> Iterator[list[Track]]:
        """`step` for a whole recording. It looks ahead, and skips frames in which the hands are steady."""
        waiting: list[Frame] = []
        for frame in frames:
            if waiting and not self._may_skip_to(frame):
                yield from self._catch_up(waiting)
                waiting = []
            waiting.append(frame)
        yield from self._catch_up(waiting)

    def _may_skip_to(self, frame: Frame) -> bool:
        elapsed = frame.time - self._last.frame.time if self._last else math.inf
        return 0 < elapsed <= LONGEST_SKIP_S and self._speed * elapsed < _STEADY_MOVEMENT

    def _catch_up(self, frames: list[Frame]) -> Iterator[list[Track]]:
        found = None
        if len(frames) > 1:
            found = self._follow(frames[-1])
            if self._movement(found) < _STEADY_MOVEMENT:
                for frame in frames[:-1]:
                    self._remember(_Step(self._frames, frame))
                    self._frames += 1
                frames = frames[-1:]
            else:
                found = None
        yield from (self.step(frame, found) for frame in frames)

    def _follow(self, frame: Frame) -> dict[Track, Observation | None]:
        alive = [track for track in self._tracks if frame.time - track.last_sure_time <= LONGEST_GAP_S]
        found = self.finder.follow(frame, [track.last.next_view for track in alive])
        return dict(zip(alive, found, strict=True))

    def _movement(self, found: Mapping[Track, Observation | None]) -> float:
        """The furthest that a joint has moved since the last step, as a share of its crop's side."""
        furthest = 0.0
        for track, before in self._last.hands.items() if self._last else ():
            now = found.get(track)
            if now is None or track.is_contradicted_by(now):
                return math.inf
            furthest = max(
                furthest, np.linalg.norm(now.rays - before.rays, axis=-1).max() / now.next_view.side
            )
        return furthest

    def step(self, frame: Frame, found: dict[Track, Observation | None] | None = None) -> list[Track]:
        """Take the next frame, and return the tracks whose hands are in it.

        `found` is where the tracks' hands are in it, if that is already known.
        """
        step = _Step(self._frames, frame)
        self._frames += 1
        squares = search_squares(frame.camera)
        last, self._speed = self._last, math.inf
        if self._starts_afresh(frame) or last is None:
            self._tracks.clear()
            self._recent.clear()
            self._searches_due, self._squares_searched = len(squares), 0
            for square in close_up_squares(frame.camera):
                self._search(step, square)
        else:
            self._continue_tracks(step, last, self._follow(frame) if found is None else found)
            own_hands = sum(track.elbow_distance < _DOUBTFUL_ELBOW_M for track in step.hands)
            interval = _SEARCH_EVERY_S if own_hands < 2 else _IDLE_SEARCH_EVERY_S
            elapsed = frame.time - last.frame.time
            self._speed = self._movement(step.hands) / max(elapsed, 1e-9)
            self._searches_due = min(self._searches_due + elapsed / interval, len(squares))
        while self._searches_due > 0.999:  # Not 1, which sums of frame times miss by rounding.
            self._searches_due -= 1
            self._search(step, squares[self._squares_searched % len(squares)])
            self._squares_searched += 1
        self._remember(step)
        self._last = step
        return list(step.hands)

    def _search(self, step: _Step, square: Square) -> None:
        for observation in self.finder.search(step.frame, square, list(step.hands.values())):
            self._adopt(step, observation)

    def _starts_afresh(self, frame: Frame) -> bool:
        """Whether this is the first frame, or the first after a cut or a jump in time."""
        before, now = self._thumbnail, frame.thumbnail()
        self._thumbnail = now = (now - now.mean(axis=(0, 1))).ravel()
        if not self._last or not 0 <= frame.time - self._last.frame.time <= LONGEST_GAP_S:
            return True
        return bool(before @ now < _CUT_CORRELATION * np.linalg.norm(before) * np.linalg.norm(now))

    def _continue_tracks(self, step: _Step, last: _Step, found: dict[Track, Observation | None]) -> None:
        frame, self._tracks = step.frame, list(found)
        pairs = [(track, seen) for track, seen in found.items() if seen]
        # When two tracks land on one hand, it belongs to the track that had less far to go.
        for track, seen in sorted(pairs, key=lambda pair: separation(pair[0].last, pair[1])):
            if step.already_has(seen):
                continue
            was_lost = track not in last.hands
            if was_lost and (track.is_contradicted_by(seen) or not self.finder.confirm(frame, seen)):
                continue
            if track.has_changed_hands:
                self._tracks.remove(track)
                self._start_track(step, seen)
            else:
                step.record(track, seen, stands_for=step.number - last.number)

    def _start_track(self, step: _Step, observation: Observation) -> Track:
        track = Track(step.number, step.frame.time, observation)
        self._tracks.append(track)
        step.hands[track] = observation
        return track

    def _adopt(self, step: _Step, observation: Observation) -> None:
        """Give a hand that the search has found to the track that lost it, or to a new one."""
        lost = [t for t in self._tracks if t not in step.hands and not t.is_contradicted_by(observation)]
        track = min(lost, key=lambda track: separation(track.last, observation), default=None)
        if track and separation(track.last, observation) < _REJOIN_SEPARATION:
            step.record(track, observation)
        else:
            track = self._start_track(step, observation)
        if self.look_back:
            self._follow_backwards(track, observation)

    def _follow_backwards(self, track: Track, observation: Observation) -> None:
        sure_time = track.last_time
        for step in reversed(self._recent):
            if track in step.hands or sure_time - step.frame.time > LONGEST_GAP_S:
                return
            (seen,) = self.finder.follow(step.frame, [observation.next_view])
            if seen is None or step.already_has(seen):
                return
            step.record(track, seen)
            observation = seen
            if seen.presence >= SURE_PRESENCE:
                sure_time = step.frame.time

    def _remember(self, step: _Step) -> None:
        self._recent.append(step)
        longest = _LOOK_BACK_S if self.look_back else 0
        most = max(1, _LOOK_BACK_BYTES // step.frame.nbytes)
        while len(self._recent) > most or step.frame.time - self._recent[0].frame.time > longest:
            self._recent.popleft()
