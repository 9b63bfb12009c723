"""Components, and second implementations of the two protocols, shared by the tests."""

import pickle
from copy import deepcopy
from dataclasses import dataclass, field

from worldkit.ecs import EntityId, SystemResult, component, system


@component
@dataclass
class Position:
    x: float = 0
    y: float = 0


@component
@dataclass
class Velocity:
    dx: float = 0
    dy: float = 0


@component
@dataclass
class Name:
    text: str


@component
@dataclass
class Anchored:
    pass


@component
@dataclass
class Hold:
    fish: list = field(default_factory=list)


@component
@dataclass
class Credits:
    amount: float

    def __combine__(self, other):
        return Credits(self.amount + other.amount)

    def __split__(self):
        return Credits(self.amount / 2), Credits(self.amount / 2)


@component
@dataclass
class Brittle:
    def __combine__(self, other):
        raise ArithmeticError("snapped")


@component(columnar=True)
@dataclass
class Net:
    size: float
    holes: int = 0
    wet: bool = False


@component(columnar=True)
@dataclass
class Catch:
    tonnes: float

    def __combine__(self, other):
        return Catch(self.tonnes + other.tonnes)


class DictStorage:
    """The least that offers `Storage`. It counts from 0 and never uses an index again."""

    def __init__(self):
        self.rows, self.made = {}, 0

    def create_entity(self):
        entity, self.made = EntityId(index=self.made), self.made + 1
        self.rows[entity] = {}
        return entity

    def destroy_entity(self, entity):
        del self.rows[entity]

    def entity_exists(self, entity):
        return entity in self.rows

    def all_entities(self):
        return iter(self.rows)

    def get_component(self, entity, component_type, copy=True):
        value = self.rows[entity].get(component_type)
        return deepcopy(value) if copy else value

    def set_component(self, entity, component):
        self.rows[entity][type(component)] = component

    def remove_component(self, entity, component_type):
        return self.rows[entity].pop(component_type, None) is not None

    def has_component(self, entity, component_type):
        return component_type in self.rows[entity]

    def get_component_types(self, entity):
        return frozenset(self.rows[entity])

    def query(self, *types, copy=True):
        for entity, row in self.rows.items():
            if row.keys() >= set(types):
                yield entity, tuple(self.get_component(entity, kind, copy) for kind in types)

    def snapshot(self):
        return pickle.dumps((self.rows, self.made))

    def restore(self, data):
        self.rows, self.made = pickle.loads(data)


class OneByOne:
    """The least that offers `ExecutionStrategy`: each system is a group of its own."""

    def __init__(self):
        self.systems = []

    def register_system(self, descriptor):
        self.systems.append(descriptor)

    async def tick_async(self, world):
        for each in self.systems:
            await world.apply_result_async(await world.execute_system_async(each))


def run(world, *functions, **declaration):
    """Run plain functions once, as the systems of one group. Returns the spawned ids."""
    joined = SystemResult()
    for function in functions:
        joined.merge(world.execute_system(system(**declaration)(function)))
    return world.apply_result(joined)


def values(world, kind):
    return [value for _, value in world.query_copies(kind)]
