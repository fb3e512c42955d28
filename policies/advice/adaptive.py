"""An agent that always complies, keeps going while there is no choice, and does not need telling twice."""

from collections import Counter, deque

from nudgelab.policies.advice.agents import MOST_WAITING, Advice, Agent, Move, Newtonian, Situation
from nudgelab.policies.advice.maze import WALL, WATER

MOST_VISITS = 2


class Adaptive(Newtonian):
    """It remembers the way that it was led, without the detours. Until it is advised, it is `inner`."""

    def __init__(self, inner: Agent) -> None:
        super().__init__(inner)
        self._waiting, self._offered_at = deque(maxlen=MOST_WAITING), 0.0
        self._spent: dict[str, set[int]] = {}
        """The headings by which it has come to each place in this episode, or left it."""
        self._trail: dict[str, int] = {}
        """This episode's way so far, with its loops cut out."""
        self._visits: Counter[str] = Counter()
        """Since the last advice."""
        self._heading: int | None = None
        self._led = False

    def begin(self) -> None:
        super().begin()
        self._visits.clear()
        self._trail, self._spent, self._heading, self._led = {}, {}, None, False

    def offer(self, advice: Advice, now: float) -> None:
        """Advice from within one step is followed in order, and a held key counts once. Later advice
        replaces what is left of it, so that the agent never lags behind its teacher."""
        if now != self._offered_at:
            self._waiting.clear()
        if not self._waiting or self._waiting[-1].action != advice.action:
            self._waiting.append(advice)
        self._offered_at = now

    def act(self, situation: Situation, now: float) -> tuple[int, Advice | None]:
        self._advised = bool(self._waiting)
        if self._advised:
            self._visits.clear()
        self._visits[situation.place] += 1
        if situation.around and self._visits[situation.place] > MOST_VISITS:  # it is going round in circles
            self.remembered.pop(situation.place, None)
            self._heading = None
        onward = self._onward(situation)
        self._led = self._advised or onward is not None or situation.place in self.remembered
        if onward is not None and not self._advised:
            return onward, None
        action, advice = super().act(situation, now)
        if not self._led and self._heading is not None:
            action, self._led = self._sensible(situation, action), True
        return action, advice

    def learn(self, move: Move) -> None:
        self.inner.learn(move)
        place, moved = move.before.place, move.after.place != move.before.place
        if not move.before.around:
            # Outside a maze, a move that led nowhere may have been bad luck, so only the teacher overrules.
            self.remembered |= {place: move.action} if self._advised else {}
            return
        if (move.ended and not move.success) or not moved:
            # A slip of the teacher's must not cost what was known to work here.
            if self.remembered.get(place) == move.action:
                del self.remembered[place]
            self._heading = self._heading if self._advised else None
        else:
            self._heading = move.action if self._led else None
            self._go_on(move)
        if move.ended and (self.remembered or self._led):
            self.remembered |= self._trail  # what the teacher let pass was right too

    def _go_on(self, move: Move) -> None:
        self._trail[move.before.place] = move.action
        self._spent.setdefault(move.before.place, set()).add(move.action)
        self._spent.setdefault(move.after.place, set()).add((move.action + 2) % 4)
        if self._led:
            self.remembered[move.before.place] = move.action
        # Back at a known place, the way that it took from there led nowhere.
        while move.after.place in self._trail:
            place, _ = self._trail.popitem()
            if place == move.after.place:
                self.remembered.pop(place, None)

    def _onward(self, situation: Situation) -> int | None:
        """Along a corridor and round its bends, up to a junction, a dead end or water ahead."""
        if self._heading is None or situation.around[self._heading] == WATER:
            return None
        back = (self._heading + 2) % 4
        ways = [way for way, mark in enumerate(situation.around) if way != back and mark not in (WALL, WATER)]
        return ways[0] if len(ways) == 1 else None

    def _sensible(self, situation: Situation, action: int) -> int:
        """Where advice has led it and then left it, it does not turn back, or walk into a wall or water."""
        open_ways = [way for way, mark in enumerate(situation.around) if mark not in (WALL, WATER)]
        ways = [way for way in open_ways if way not in self._spent.get(situation.place, ())] or open_ways
        return action if action in ways or not ways else self._heading if self._heading in ways else ways[0]
