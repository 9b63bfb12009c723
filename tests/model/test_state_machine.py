"""Random sequences of calls, good and bad, against a plain model of who is where."""

from contextlib import contextmanager

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import worldkit as wk
from tests.worlds import assert_books_balance, state_of
from worldkit import engines, strategies

arenas = st.sampled_from("abcd")
picks = st.integers(0, 30)
ask = st.floats(0, 20)


class Talker:
    def decide(self, view):
        pacts = [pact for pact in view.pacts if pact.signed]
        to = view.routes[0] if view.routes else None
        view.me.memory[0] += 1
        return wk.Decision(view.rng.uniform(0, 9), say="hello", sign=pacts, move_to=to)


class Saboteur:
    def govern(self, snapshot):
        raise RuntimeError("sabotage")

    decide = govern


class Commons(RuleBasedStateMachine):
    @initialize()
    def begin(self):
        self.world = wk.World(record="players")
        self.world.add_arena(wk.Arena("anchor"))
        self.people, self.outside = {}, {}
        for name in "ab":
            self.add_arena(name, None)
            self.add_players(name, 2, 5, talks=name == "a")

    @contextmanager
    def attempt(self):
        before = state_of(self.world)
        try:
            yield
        except wk.WorldkitError:
            assert state_of(self.world) == before

    def somebody(self, pick):
        return [*self.people, "nobody"][pick % (len(self.people) + 1)]

    @rule(name=arenas, seats=st.none() | st.integers(1, 4))
    def add_arena(self, name, seats):
        fresh = wk.Arena(name, engines.logistic(noise=0.2), max_players=seats, imitation=0.1)
        fresh.add_pact(3, members=[], monitoring=0.5, fine=1)
        with self.attempt():
            arena = self.world.add_arena(self.outside.get(name, fresh))
            self.people |= dict(arena.players)
            self.outside.pop(name, None)

    @rule(name=arenas)
    def remove_arena(self, name):
        with self.attempt():
            self.outside[name] = self.world.remove_arena(name)
            for player in self.outside[name].players.values():
                assert self.people.pop(player.name) is player

    @rule(name=arenas, n=st.integers(0, 3), most=ask, talks=st.booleans())
    def add_players(self, name, n, most, talks):
        with self.attempt():
            mind = Talker() if talks else strategies.uniform(0, most)
            group = self.world.arenas[name].add_players(mind, n, wealth=most)
            self.people |= {player.name: player for player in group}

    @rule(pick=picks)
    def remove_player(self, pick):
        with self.attempt():
            player = self.world.players[self.somebody(pick)]
            player.arena.remove_player(player)
            del self.people[player.name]

    @rule(source=arenas, to=arenas, rate=st.floats(0, 1.2), route=st.booleans())
    def connect(self, source, to, rate, route):
        with self.attempt():
            if route:
                self.world.add_route(source, to, probability=rate, when="always")
            else:
                self.world.add_link(source, to, rate=rate)

    @rule(pick=picks, to=arenas)
    def migrate(self, pick, to):
        wealth = self.world.players_frame().wealth
        with self.attempt():
            self.world.migrate_agent(self.somebody(pick), to)
            assert self.people[self.somebody(pick)].arena.name == to
        assert self.world.players_frame().wealth.equals(wealth)

    @rule(
        name=arenas, pick=picks, factor=st.floats(0, 3), kind=st.integers(0, 2), now=st.booleans()
    )
    def perturb(self, name, pick, factor, kind, now):
        last = [
            wk.Exclude(self.somebody(pick), name),
            wk.SetParameter(name, "capacity", 50 * factor),
            wk.CloseArena(name),
        ][kind]
        with self.attempt():
            if now:
                self.world.perturb(wk.ScaleStock(name, factor), last)
            else:
                self.world.schedule(
                    wk.ScaleStock(name, factor), last, at=self.world.global_clock + 2
                )

    @rule(name=arenas, pick=picks, signs=st.booleans())
    def sign(self, name, pick, signs):
        with self.attempt():
            pact = self.world.arenas[name].pacts["pact-0"]
            (pact.sign if signs else pact.leave)(self.somebody(pick))

    @rule(sender=picks, recipient=picks)
    def message(self, sender, recipient):
        with self.attempt():
            self.world.route_cross_arena_message(*map(self.somebody, (sender, recipient)), "psst")

    @rule(n=st.integers(1, 3))
    def tick(self, n):
        wealth = sum(player.wealth for player in self.people.values())
        twin = self.world.fork()
        ds = self.world.run_rounds(n)
        gained = ds.arena_payoff[-n:].sum().item()
        assert ds.total_wealth[-1].item() == pytest.approx(wealth + gained, abs=1e-6)
        assert_books_balance(ds)
        assert twin.run_rounds(n).equals(ds)

    @rule()
    def fail_in_governance(self):
        saboteur = self.world.add_meta_agent(Saboteur())
        self.fail()
        self.world.remove_meta_agent(saboteur)

    @rule()
    def fail_in_deciding(self):
        saboteur = self.world.arenas["anchor"].add_player(Saboteur())
        self.fail()
        saboteur.arena.remove_player(saboteur)

    def fail(self):
        before = state_of(self.world)
        with pytest.raises(wk.RoundError, match="sabotage"):
            self.world.tick()
        assert state_of(self.world) == before

    @precondition(lambda self: self.world.global_clock)
    @rule()
    def rewind(self):
        before, snapshot = state_of(self.world), self.world.snapshot()
        self.world.tick()
        self.world.restore(snapshot)
        assert state_of(self.world) == before

    @invariant()
    def nobody_is_lost_or_doubled(self):
        seated = [p for arena in self.world.arenas.values() for p in arena.players.values()]
        assert sorted(p.name for p in seated) == sorted(self.people) == sorted(self.world.players)
        for player in seated:
            assert self.people[player.name] is player
            assert player.name in player.arena.players
            assert len(player.arena.players) <= (player.arena.max_players or len(seated))


TestCommons = Commons.TestCase
TestCommons.settings = settings(max_examples=25, stateful_step_count=25)
