"""Exactly once, whenever the process dies. KILL_SEED chooses other moments."""
import os
import random
import signal
import time

from main_job import distinct, latency_rows, line, sql_rows, totals

LINES = 200_000
KILLS = 20


def write_slowly(log, numbers, seconds):
    """Spreads the lines over `seconds`, in pieces that end in the middle of a line."""
    text = "".join(map(line, numbers)).encode()
    size = len(text) // 10 + 1
    with log.open("ab", buffering=0) as file:
        for at in range(0, len(text), size):
            time.sleep(seconds / 10)
            file.write(text[at:at + size])


def test_kill_9_loses_and_repeats_nothing(main_job, start, stored):
    log = main_job()
    chance = random.Random(int(os.environ.get("KILL_SEED", 1)))
    rows = []
    for turn in range(KILLS):
        daemon = start()
        # Some runs die while they recover, and the others in the middle of their work.
        if turn % 4 != 3:
            daemon.ready()
        write_slowly(log, range(turn * LINES // KILLS, (turn + 1) * LINES // KILLS), chance.uniform(0, 0.4))
        time.sleep(chance.uniform(0, 0.004))
        assert daemon.kill() == -signal.SIGKILL, daemon.log()
        assert "[error]" not in daemon.log()
        rows += daemon.rows()

    daemon = start().ready()
    daemon.until(lambda: min(totals(distinct(rows + daemon.rows()))) >= LINES)
    daemon.stop()
    rows = distinct(rows + daemon.rows())

    assert [record["n"] for record in stored()] == list(range(LINES))
    assert totals(rows) == (LINES, LINES)
    # A window's row may come again, but never with other figures.
    for kind in (sql_rows(rows), latency_rows(rows)):
        assert len({row["window_end"] for row in kind}) == len(kind)
