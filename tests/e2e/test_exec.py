"""The source and the output exec, with real processes."""
import json
import os
import signal
from pathlib import Path

from configs import TAIL
from running import json_lines, wait_for

PRINT = "<match **>\n@type stdout\nformat json\n</match>"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_all_that_a_command_prints_arrives_in_order(configure, lagline):
    configure("<source>\n@type exec\ncommand seq 30000 | head -c -1\ntag a\nkeys n\ntypes n:integer\n</source>\n"
              + PRINT)
    assert json_lines(lagline("-c", "lagline.conf", "--once").stdout) == [{"n": n} for n in range(1, 30001)]


def test_the_timeout_also_ends_a_command_that_never_stops_printing(configure, lagline):
    configure("<source>\n@type exec\ncommand yes\ncommand_timeout 0.3s\ntag a\nkeys k\n</source>\n"
              "<match a>\n@type null\n</match>")
    assert "the command did not end within" in lagline("-c", "lagline.conf", "--once").stderr


def test_a_reload_and_a_stop_end_the_command_and_what_it_started(configure, start):
    configure("""
        <source>
          @type exec
          command (trap '' TERM; exec sleep 600) & trap 'echo bye; exit' TERM; echo $!; wait
          tag a
          keys line
        </source>
    """ + PRINT)
    daemon = start().ready()
    daemon.until(daemon.rows)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: len([row for row in daemon.rows() if row["line"] != "bye"]) == 2)
    daemon.stop()
    for pid in [row["line"] for row in daemon.rows() if row["line"] != "bye"]:
        wait_for(lambda: not is_running(pid), daemon.log)


def test_the_output_tries_a_chunk_until_its_command_succeeds(configure, start, tmp_path):
    scratch = tmp_path / "it's $HOME"
    scratch.mkdir()
    (tmp_path / "app.log").write_text("".join(json.dumps({"n": n, "text": "$(a) 'b'"}) + "\n" for n in range(3)))
    configure(TAIL + """
        <match app>
          @type exec
          command head -c 2000000 /dev/zero; mkdir tried && exit 7; cat >>sent.tsv
          keys n,text
          <buffer>
            flush_mode immediate
            retry_wait 0.01s
          </buffer>
        </match>
    """)
    daemon = start(environment={"TMPDIR": str(scratch)}).ready()
    sent = tmp_path / "sent.tsv"
    daemon.until(lambda: sent.exists() and sent.read_text().count("\n") == 3 and not os.listdir(scratch))
    daemon.stop()
    assert sent.read_text() == "".join(f"{n}\t$(a) 'b'\n" for n in range(3))
    assert "the command ended with status 7" in daemon.log()
