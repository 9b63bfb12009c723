"""An experiment in a real browser, and phones whose replies are lost."""

import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import worldkit as wk
from tests.classroom.people import Teacher
from tests.classroom.test_phones import PHONE, answer, join
from tests.classroom.test_room import lake
from worldkit import engines, rules, strategies

pytestmark = pytest.mark.slow

CONTROL = ("plain_a", "plain_b")
PUNISHING = ("harsh_a", "harsh_b")
NICKNAMES = ["Ada", "Bea", "Cal", "Dov", "Eli", "Fay", "Gus", "<b>Hal</b>"]
QUIZ = [
    {"question": "You keep 12.75 tokens. How many go into the pot?", "answer": 7.25},
    {"question": "Does it cost you to punish?", "answer": True, "arenas": PUNISHING},
]
TOKEN = re.compile(r"Player \d+|−?\d+(?:\.\d+)?")


def strangers():
    world = wk.World("A study", seed=4)
    for name in (*CONTROL, *PUNISHING):
        arena = world.add_arena(wk.Arena(name, engines.public_goods()))
        arena.add_players(strategies.constant(10), 2)
        if name in PUNISHING:
            arena.add_stage("punish", engines.punishment())
    for treatment in (CONTROL, PUNISHING):
        world.add_rule(rules.rematch(among=treatment, perfect=True))
    return world


class Subject:
    """A student, with what they do and, worked out by hand, what they should be shown."""

    def __init__(self, place, phone):
        self.place = place
        self.phone = phone
        self.nickname = NICKNAMES[place]
        self.replies = []
        phone.on("requestfinished", lambda request: self.replies.append(request))
        self.partners = {}
        self.aliases = {}

    def keeps(self, round):
        return float(f"{2 * self.place + round}.{self.place + 1}{round + 2}")

    def points(self, round):
        return 1 + (self.place + round) % 3

    def from_pot(self, round):
        pot = 40 - self.keeps(round) - self.partners[round].keeps(round)
        return self.keeps(round) + 1.6 * pot / 2

    def loss(self, round):
        return self.can_punish * (self.points(round) + 3 * self.partners[round].points(round))

    def wealth(self, rounds):
        return sum(self.from_pot(r) - self.loss(r) for r in range(1, rounds + 1))

    def owed(self, rounds):
        return round(5 + 0.02 * self.wealth(rounds), 2)

    def news(self, round, is_whole=True):
        told = [round, self.keeps(round), self.from_pot(round)]
        if self.can_punish and is_whole:
            told += [
                round,
                self.points(round),
                self.partners[round].points(round),
                self.loss(round),
            ]
        return told

    def tables(self, round, is_whole=True):
        partner = self.partners[round]
        given = [round, partner.aliases[round], self.points(round)] * (self.can_punish and is_whole)
        return [*given, round, partner.aliases[round], partner.keeps(round)]

    def looking_back(self, round):
        """Each stage's news and then its table, from the last stage to the first."""
        news = self.news(round)
        tables = self.tables(round)
        return [*news[3:], *tables[:-3], *news[:3], *tables[-3:]]

    def results(self, rounds):
        rows = [
            [r, self.wealth(r) - self.wealth(r - 1), self.wealth(r)] for r in range(rounds, 0, -1)
        ]
        return [number for row in rows for number in row]

    @property
    def rules(self):
        return [20, 1.6, *[10, 1, 3] * self.can_punish]

    def check_screen(self, title, rounds, *parts):
        """Every number and every player's name on the screen, from top to bottom."""
        expect(self.phone.locator("#title")).to_have_text(title)
        text = re.sub(r"\d+ s left", "", self.phone.locator("main").inner_text())
        status, *rest = parts
        wanted = [
            *TOKEN.findall(title),
            self.aliases[max(self.aliases)],
            *status,
            self.owed(rounds),
            5,
            0.02,
        ]
        wanted += [token for part in rest for token in part]
        assert as_numbers(TOKEN.findall(text)) == pytest.approx(as_numbers(wanted), rel=6e-4), text

    def check_replies(self, everybody):
        hidden = [*CONTROL, *PUNISHING, "7.25", *(set(NICKNAMES) - {self.nickname})]
        hidden += ["Only give"] if self.can_punish else ["punish", "point"]
        steps = set()
        for request in (each for each in self.replies if "/api/" in each.url):
            reply = request.response().json()
            text = json.dumps(reply | {"secondsLeft": 0, "version": 0, "key": ""})
            assert [word for word in hidden if word in text] == []
            step = (request.post_data_json or reply).get("step", 0)
            steps.add(step)
            tokens = set(TOKEN.findall(text))
            for other in (each for each in everybody if each is not self):
                met = [r for r, partner in self.partners.items() if partner is other]
                for r in (1, 2):
                    assert other.aliases[r] not in tokens or (r in met and step >= 2 * r - 2)
                    assert str(other.keeps(r)) not in tokens or (r in met and step >= 2 * r - 1)
        assert steps == {0, 1, 2, 3, 4}


def as_numbers(tokens):
    """A player's name counts as a number past 1,000."""
    return [float(str(token).replace("Player ", "100").replace("−", "-")) for token in tokens]


def prepare(subject):
    phone = subject.phone
    phone.get_by_label("Nickname").fill(subject.nickname)
    phone.get_by_role("button", name="Join").tap()
    expect(phone.locator("#instructions strong")).to_be_visible()
    subject.can_punish = "punish" in phone.locator("#instructions").inner_text()
    expect(phone.locator("#instructions")).to_contain_text("<script>")
    if subject.can_punish:
        phone.get_by_label("yes").tap()
    if subject.place == 0:
        phone.get_by_label("How many go").fill("8")
        phone.get_by_role("button", name="Check").tap()
        expect(phone.get_by_text("That is not right")).to_have_count(1)
    phone.get_by_label("How many go").fill("7,25")
    phone.get_by_role("button", name="Check").tap()
    expect(phone.locator("#status")).to_contain_text("You are ready")


def test_strangers_in_two_treatments_from_instructions_to_payment(visit, host):
    basics = "# Welcome\n\nKeep **some** tokens. <script>document.title = 0</script> "
    room = host(
        strangers(),
        rounds=2,
        timeout=3600,
        instructions={CONTROL: basics + "Only give.", PUNISHING: basics + "Then punish."},
        quiz=QUIZ,
        assign="random",
        pay={"rate": 0.02, "fee": 5, "currency": "EUR"},
    )
    teacher = visit(room.teacher_url)
    subjects = [Subject(place, visit(room.url, **PHONE)) for place in range(8)]
    for subject in subjects:
        prepare(subject)
    punishers = [subject for subject in subjects if subject.can_punish]
    teacher.get_by_role("button", name="Start").click()

    for round in (1, 2):
        title = f"Round {round} of 2"
        for me in subjects:
            expect(me.phone.locator("#title")).to_have_text(title)
            me.aliases[round] = TOKEN.search(me.phone.locator("#who").inner_text())[0]
        by_alias = {subject.aliases[round]: subject for subject in subjects}
        for me in subjects:
            last = [me.news(1), [0, 20], me.tables(1)] if round == 2 else [[0, 20]]
            facts = [2, me.wealth(round - 1)]
            me.check_screen(title, round - 1, [], facts, *last, me.rules, me.results(round - 1))
            me.partners[round] = by_alias[
                me.phone.locator("[name=to] option").last.get_attribute("value")
            ]
            answer(me.phone, title, {"Tokens to keep": str(me.keeps(round))})
            if me is not subjects[-1]:
                expect(me.phone.locator("#status")).to_contain_text(f"keep: {me.keeps(round)}.")
        for me in sorted(subjects, key=lambda subject: subject.can_punish):
            partner = me.partners[round]
            facts = [2, me.wealth(round - 1) + me.from_pot(round)]
            form = [partner.aliases[round], partner.keeps(round), 0, 10] * me.can_punish
            tables = me.tables(round, is_whole=False)
            earlier = me.looking_back(1) if round == 2 else []
            expect(me.phone.locator("#news")).to_contain_text(f"chose {me.keeps(round)}.")
            me.check_screen(
                title + ": punish" * me.can_punish,
                round - 1,
                *([], facts, me.news(round, is_whole=False), form, tables),
                *(me.rules, earlier, me.results(round - 1)),
            )
            if me.can_punish:
                answer(me.phone, f"{title}: punish", {"Points for": str(me.points(round))})

    assert len(punishers) == 4
    for me in subjects:
        assert me.partners[1] is not me.partners[2]
        assert [partner.can_punish for partner in me.partners.values()] == [me.can_punish] * 2
        me.check_screen(
            "The game is over",
            2,
            [me.wealth(2), me.partners[2].wealth(2)],
            me.news(1) + me.news(2),
            me.tables(2) + me.tables(1),
            me.results(2),
        )
        me.check_replies(subjects)
    expect(teacher.locator("#debrief img")).to_be_visible()
    with teacher.expect_download() as download:
        teacher.get_by_role("button", name="Payments").click()
    paid = pd.read_csv(download.value.path(), encoding="utf-8-sig")
    assert paid.nickname.tolist() == NICKNAMES
    assert paid.payment.tolist() == [subject.owed(2) for subject in subjects]
    assert room.quiz_attempts.groupby("student").attempt.max().tolist() == [2, *[1] * 7]
    groups = room.decisions.query("stage == 'main'").groupby(["round", "arena"]).student
    for (round, _), (first, second) in groups:
        assert subjects[first - 1].partners[round] is subjects[second - 1]


def lose_replies(phone, route):
    """Such requests arrive, and until `unroute_all` the phone hears nothing at all."""

    def lose(intercepted):
        if intercepted.request.url.endswith(route):
            intercepted.fetch()
        intercepted.abort()

    phone.route("**/api/**", lose)


def test_lost_replies_leave_no_ghost_and_no_false_comfort(visit, host):
    room = host(lake(), rounds=1, timeout=3600)
    teacher = visit(room.teacher_url)
    ada = visit(room.url, **PHONE)
    expect(ada.locator("#recorded")).to_contain_text("private messages too")
    lose_replies(ada, "join")
    ada.get_by_label("Nickname").fill("Ada")
    ada.get_by_role("button", name="Join").tap()
    expect(ada.get_by_role("alert")).to_contain_text("no reply")
    ada.unroute_all()
    expect(ada.locator("#who")).to_have_text("Ada, you are lake-0.")
    ben = join(visit, room.url, "Ben")
    assert Teacher(room.teacher_url).ok("teacher")["joined"] == 2

    teacher.get_by_label("Change").select_option(label="Set growth to")
    teacher.get_by_role("button", name="Start").click()
    expect(ada.locator("#status")).to_have_text("Your turn.")
    lose_replies(ada, "decide")
    answer(ada, "Round 1 of 1", {"take": "3"})
    expect(ada.get_by_role("alert")).to_contain_text("no reply")
    ada.route("**/api/decide", lambda intercepted: intercepted.continue_())
    answer(ada, "Round 1 of 1", {"take": "9"})
    expect(ada.get_by_role("alert")).to_contain_text("Your first answer had arrived")
    ada.unroute_all()
    expect(ada.locator("#status")).to_contain_text("take: 3.")

    teacher.get_by_role("button", name="Hand back").last.click()
    code = teacher.locator("#claims b").inner_text()
    new_phone = visit(room.url, **PHONE)
    new_phone.get_by_label("Code").fill(code)
    new_phone.get_by_role("button", name="Join").tap()
    expect(new_phone.locator("#who")).to_have_text("Ben, you are lake-1.")
    expect(ben.locator("#status")).to_contain_text("no seat")

    held = []
    teacher.route("**/api/debrief.png", lambda intercepted: held.append(intercepted))
    answer(new_phone, "Round 1 of 1", {"take": "4"})
    expect(teacher.locator("#debrief")).to_contain_text("This can take a minute")
    while not held:
        teacher.wait_for_timeout(50)
    held[0].continue_()
    expect(teacher.locator("#debrief img")).to_have_js_property("naturalWidth", 1170)
    assert room.decisions.action.tolist()[:2] == [3, 4]
