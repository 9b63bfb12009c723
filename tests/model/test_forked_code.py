"""Whatever of a user's refers to a world refers, in a fork, to the fork."""

import copy
import pickle

import cloudpickle
import pytest

import worldkit as wk
from tests.cells import Notebook

pytestmark = pytest.mark.filterwarnings("error")

WORLD = """
world = wk.World()
lake = world.add_arena(wk.Arena("lake", wk.engines.logistic(growth=0)))
ada = lake.add_player(wk.strategies.constant(10), name="ada")
"""
WATCH = "world.track('seen', {})"
TENTH = "lake.add_player({}, name='ben')\nworld.track('seen', lambda w: w.players['ben'].wealth)"
HOLDERS = {
    "lambda": WATCH.format("lambda _: lake.stock"),
    "the world": WATCH.format("lambda _: world.arenas['lake'].stock"),
    "a player": WATCH.format("lambda _: ada.wealth"),
    "default": WATCH.format("lambda _, held=lake: held.stock"),
    "partial": "from functools import partial\n"
    + WATCH.format("partial(lambda held, _: held.stock, lake)"),
    "container": "held = {'all': [lake]}\n" + WATCH.format("lambda _: held['all'][0].stock"),
    "helper": "def stock(): return lake.stock\n" + WATCH.format("lambda _: stock()"),
    "method": """
class Gauge:
    def __init__(self, arena): self.arena = arena
    def read(self, _): return self.arena.stock
world.track('seen', Gauge(lake).read)""",
    "agent's class": "class Fisher:\n    def decide(self, view): return lake.stock / 10\n"
    + TENTH.format("Fisher()"),
    "agent's parent class": """
class Base:
    def decide(self, view): return lake.stock / 10
class Fisher(Base): pass
"""
    + TENTH.format("Fisher()"),
    "class attribute": """
class Fisher:
    home = lake
    def decide(self, view): return self.home.stock / 10
"""
    + TENTH.format("Fisher()"),
    "strategy": "@wk.strategy(compiled=False)\ndef tenth(me, arena, rng): return lake.stock / 10\n"
    + TENTH.format("tenth()"),
    "an agent": """
class Counter:
    turns = 0
    def decide(self, view):
        self.turns += 1
        return 1.0
counter = Counter()
lake.add_player(counter)
world.track('seen', lambda _: counter.turns)""",
    "meta-agent": """
class Warden:
    def govern(self, snapshot): yield wk.SetLimit(lake, lake.stock / 20)
world.add_meta_agent(Warden())
world.track('seen', lambda w: w.arenas['lake'].stock)""",
    "system": """
from worldkit.components import Wealth
@wk.ecs.system(writes=(Wealth,))
def dividend(w):
    for player, wealth in w(Wealth):
        w[player, Wealth] = Wealth(wealth.amount + lake.stock)
world.register_system(dividend)
world.track('seen', lambda w: w.players['ada'].wealth)""",
}


def builder(holder, scope):
    """Builds with the names as a notebook's globals, or as a function's variables."""
    source = WORLD + HOLDERS[holder]
    if scope == "global":
        return lambda: Notebook(source).world
    body = "\n    ".join([*source.splitlines(), "return world"])
    return Notebook(f"def build():{body}").build


@pytest.mark.parametrize("scope", ["global", "closure"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_forks_sweeps_and_futures_see_what_a_lone_run_sees(holder, scope):
    build = builder(holder, scope)
    alone = build().run_rounds(3).seen.values.tolist()
    assert len(set(alone)) == 4
    world = build()
    for twin in (world.fork(), world.fork().fork(), copy.deepcopy(world)):
        assert twin.run_rounds(3).seen.values.tolist() == alone
    for runs in (
        wk.sweep(build, seeds=2, rounds=3),
        wk.sweep(build, seeds=2, rounds=3, workers=2),
        wk.what_if(world, {"same": []}, seeds=2, rounds=3).sel(branch="same"),
    ):
        assert runs.seen.values.tolist() == [alone] * 2
    assert world.run_rounds(3).seen.values.tolist() == alone


@pytest.mark.parametrize("scope", ["global", "closure"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_so_does_a_world_that_was_sent_or_restored(holder, scope):
    build = builder(holder, scope)
    alone = build().run_rounds(3).seen.values.tolist()
    # Systems are not saved, so they are those of the world that restores.
    restored = build() if holder == "system" else wk.World()
    restored.restore(build().snapshot())
    for twin in (restored, pickle.loads(cloudpickle.dumps(build())).fork()):
        assert twin.run_rounds(3).seen.values.tolist() == alone


def test_what_does_not_lead_to_the_world_stays_shared():
    book = Notebook(WORLD, "log = []\nworld.track('seen', lambda _: log.append(1) or lake.stock)")
    book.world.fork().run_rounds(2)
    assert len(book.log) == 3


def test_a_forks_agent_is_still_of_its_class():
    book = Notebook(WORLD, HOLDERS["agent's class"])
    assert isinstance(book.world.fork().players["ben"].strategy, book.Fisher)


def test_what_cannot_be_redirected_is_warned_of():
    classes = """
class Base:
    def decide(self, view): return lake.stock / 20
class Fisher(Base):
    def decide(self, view): return 2 * super().decide(view)
"""
    book = Notebook(WORLD, classes, "lake.add_player(Fisher())")
    with pytest.warns(RuntimeWarning, match="Fisher refers to arena 'lake' of another world"):
        book.world.fork()


def test_a_handle_into_another_world_is_warned_of():
    book = Notebook(WORLD, "old = lake", WORLD, WATCH.format("lambda _: old.stock"))
    with pytest.warns(RuntimeWarning, match="refers to arena 'lake' of another world"):
        wk.sweep(lambda: book.world, seeds=1, rounds=1)


def test_a_branch_cannot_edit_the_original_by_mistake():
    book = Notebook(WORLD)
    with pytest.raises(wk.StateError, match="only the fork that it is given"):
        wk.what_if(book.world, {"dry": lambda _: book.lake.set_stock(1)}, seeds=1, rounds=1)
    assert book.lake.stock == 100
