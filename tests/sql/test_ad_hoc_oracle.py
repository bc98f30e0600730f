"""Random ad hoc queries give what SQLite gives, however the records spell their numbers."""
import json
import os
import sqlite3
from random import Random

import pytest

QUERIES_PER_SEED = 25
NUMBERS = ["a", "b", "http.ms"]
WORDS = ["s", "service.name"]


def random_rows(random):
    def maybe(value):
        return value if random.random() < 0.85 else None
    return [(n, maybe(random.randint(-3, 12)), maybe(random.randint(0, 3)), maybe(random.randint(-40, 400) / 4),
             maybe(random.choice(["", "a", "ab", "B", "é", "b c"])), maybe(random.choice(["cart", "pay", "search"])))
            for n in range(80)]


def as_record(row, random):
    """A number may be text, NULL may be a missing field, and a dotted name one key or two."""
    record = {"n": row[0]}
    for name, value in zip(NUMBERS + WORDS, row[1:]):
        if name in NUMBERS and value is not None:
            plain = int(value) if value == int(value) else value
            value = random.choice([plain, plain, float(value), str(plain)])
        outer, _, inner = name.partition(".")
        if value is not None or random.random() < 0.5:
            record.update({outer: {inner: value}} if inner and random.random() < 0.7 else {name: value})
    return record


class Writer:
    """Writes SQL that both understand, once names with dots are quoted for SQLite."""

    def __init__(self, random):
        self.random = random

    def pick(self, *makers):
        return self.random.choice(makers)()

    def number(self, depth=2):
        if depth == 0 or self.random.random() < 0.4:
            return self.random.choice(NUMBERS)
        one, other = self.number(depth - 1), self.pick(lambda: self.number(depth - 1), self.constant)
        return self.pick(lambda: f"({one} {self.random.choice('+-*')} {other})", lambda: f"abs({one})",
                         lambda: f"({one} / 4.0)", lambda: f"coalesce({one}, {other})",
                         lambda: f"nullif({one} + 0, {other})",
                         lambda: f"CASE WHEN {self.test(depth - 1)} THEN {one} ELSE {other} END")

    def constant(self):
        return self.random.choice(["0", "1", "3", "10", "2.5"])

    def word(self):
        name = self.random.choice(WORDS)
        return self.random.choice([name, name, f"coalesce({name}, 'none')", f"({name} || 'x')"])

    def test(self, depth=2):
        sign = self.random.choice(["=", "<>", "<", "<=", ">", ">="])
        if depth > 0 and self.random.random() < 0.4:
            return f"{self.random.choice(['', 'NOT '])}({self.test(depth - 1)} " \
                   f"{self.random.choice(['AND', 'OR'])} {self.test(depth - 1)})"
        return self.pick(lambda: f"{self.number(depth)} {sign} {self.constant()}",
                         lambda: f"({self.number(depth)} + 0) {sign} {self.number(0)}",
                         lambda: f"{self.word()} {sign} '{self.random.choice(['a', 'b', 'pay'])}'",
                         lambda: f"{self.number(depth)} IS {self.random.choice(['', 'NOT '])}NULL",
                         lambda: f"{self.number(depth)} {self.random.choice(['', 'NOT '])}IN (1, 2, 2.5)",
                         lambda: f"{self.number(depth)} BETWEEN 1 AND 9", lambda: f"{self.word()} LIKE '%a%'")

    def value(self):
        return self.pick(self.number, self.word)

    def aggregate(self):
        distinct = self.random.choice(["", "", "DISTINCT "])
        return self.pick(lambda: "count(*)", lambda: f"count({distinct}{self.value()})",
                         lambda: f"{self.random.choice(['sum', 'avg'])}({distinct}{self.number()})",
                         lambda: f"{self.random.choice(['min', 'max'])}({self.value()})")

    def query(self):
        random, kind = self.random, self.random.choice(["rows", "distinct", "groups", "groups", "total"])
        keys = [] if kind == "total" else [self.value() for _ in range(random.randint(1, 2))]
        items = keys + {"rows": ["n"], "distinct": []}.get(kind, [self.aggregate(), self.aggregate()])

        def refer(index):
            return random.choice([f"c{index}", str(index + 1), items[index]])
        sql = "SELECT " + "DISTINCT " * (kind == "distinct")
        sql += ", ".join(f"{item} AS c{index}" for index, item in enumerate(items)) + " FROM input"
        sql += f" WHERE {self.test()}" * (random.random() < 0.7)
        if kind == "groups":
            sql += " GROUP BY " + ", ".join(map(refer, range(len(keys))))
            sql += random.choice(["", " HAVING count(*) > 2", f" HAVING sum({self.number()}) > 3 OR c0 IS NULL"])
        # Every item is a key, so that only one order is right.
        sql += " ORDER BY " + ", ".join(
            refer(index) + random.choice(["", " DESC"]) + random.choice(["", "", " NULLS FIRST", " NULLS LAST"])
            for index in random.sample(range(len(items)), len(items)))
        return sql + random.choice(["", f" LIMIT {random.randint(0, 9)}"])


def plain(value):
    try:
        return round(float(value), 9)
    except (TypeError, ValueError):
        return value


@pytest.mark.parametrize("seed", range(int(os.environ.get("SOAK_SQL_SEEDS", 4))))
def test_against_sqlite(lagline, seed):
    random = Random(seed)
    rows = random_rows(random)
    records = "".join(json.dumps(as_record(row, random)) + "\n" for row in rows)
    oracle = sqlite3.connect(":memory:")
    oracle.execute('CREATE TABLE input (n, a, b, "http.ms", s, "service.name")')
    oracle.executemany("INSERT INTO input VALUES (?, ?, ?, ?, ?, ?)", rows)
    for _ in range(QUERIES_PER_SEED):
        sql = Writer(random).query()
        expected = oracle.execute(sql.replace("http.ms", '"http.ms"').replace("service.name", '"service.name"'))
        got = [json.loads(line).values() for line in lagline("query", "-e", sql, stdin=records).stdout.splitlines()]
        assert [list(map(plain, row)) for row in got] == [list(map(plain, row)) for row in expected], sql
    oracle.close()
