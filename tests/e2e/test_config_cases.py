"""lagline test"""
import ctypes
import json
import os
import select
import socket
import textwrap

import pytest

import manual
from configs import TAIL

TO_OUT = "<match **>\n@type null\n@id out\n</match>\n"
NODE = """
<source>
  @type tail
  path pods/*/*/*.log
  pos_file pods/positions
  tag kube.*
  <parse>
    @type container
  </parse>
</source>
<filter kube.**>
  @type kubernetes_metadata
  kubernetes_url http://127.0.0.1:{port}
  secret_dir secrets
</filter>
<match kube.**>
  @type rewrite_tag_filter
  <rule>
    key $.kubernetes.labels.team
    pattern /^(shop)$/
    tag team.$1
  </rule>
  <rule>
    key log
    pattern /./
    tag rest
  </rule>
</match>
<match team.shop>
  @type null
  @id shop
</match>
"""


@pytest.fixture
def check(configure, lagline, tmp_path):
    """Runs cases through a config."""
    def run(config, cases, *arguments, status=0):
        configure(config)
        (tmp_path / "cases.yaml").write_text(textwrap.dedent(cases).lstrip("\n"))
        result = lagline("test", "cases.yaml", "-c", "lagline.conf", *arguments, status=None)
        assert result.returncode == status, result.stdout + result.stderr
        return result
    return run


def test_the_examples_in_the_manual(check, server):
    cases, with_labels = manual.examples("testing-configs.md", "yaml")
    [(arguments, shown)] = manual.commands("testing-configs.md")
    assert arguments == ["test", "cases.yaml", "-c", "lagline.conf"]
    config = manual.examples("testing-configs.md", "apache")[0].replace("https://logs.example.com", server.url)
    result = check(config, cases, status=3)
    assert (result.stdout, result.stderr) == (shown, "")
    assert check(NODE.format(port=server.server_port) + TO_OUT, with_labels).stderr == ""


def test_differences_are_shown_by_field_and_place(check):
    long = "x" * 200
    result = check(TAIL + "<match app>\n@type copy\n<store>\n@type null\n@id out\n</store>\n"
                          "<store>\n@type null\n@id spare\n</store>\n</match>", f"""
        - name: wrong
          now: 2026-03-05T10:00:00Z
          lines: |
            {{"n":200,"in":{{"a.b":[1,2]}},"more":true,"text":"{long}a"}}
            {{"n":2}}
            not JSON
          expect:
            out:
              - tag: web
                time: 2026-03-05T11:00:00.5+01:00
                record:
                  n: "200"
                  in: {{a.b: [1, 3]}}
                  gone: null
                  text: {long}b
          dropped: {{no_match: 1}}
    """, status=3)
    assert result.stdout.splitlines()[:-2] == ["FAIL  wrong"] + ["  cases.yaml:" + line for line in [
        "8:5: out: expected 1 record, got 2",
        "9:14: out, record 1: tag: expected web, got app",
        "10:15: out, record 1: time: expected 2026-03-05T10:00:00.500Z, got 2026-03-05T10:00:00Z, since no time was "
        "parsed",
        '12:14: out, record 1: $.n: expected "200", got 200',
        "13:25: out, record 1: $.in['a.b'][1]: expected 3, got 2",
        "14:11: out, record 1: $.gone: expected null, but there is no such field",
        f'15:17: out, record 1: $.text: after 160 equal characters, expected "{long[:40]}b", got "{long[:40]}a"',
        "12:11: out, record 1: $.more: not expected, got true",
        '8:5: out, record 2: not expected: tag app, {"n":2}',
        "1:3: spare: expected 0 records, got 2",
        f'1:3: spare, record 1: not expected: tag app, {{"n":200,"in":{{"a.b":[1,2]}},"more":true,"text":"{long}a"}}',
        '1:3: spare, record 2: not expected: tag app, {"n":2}',
        "16:13: dropped as no_match: expected 1 record, got 0",
        "1:3: dropped as unmatched_line: expected 0 records, got 1, by tail"]]
    assert result.stdout.splitlines()[-2].startswith("  [warn]: [tail] lines:3: ")
    assert result.stdout.endswith("0 passed, 1 failed.\n")


def test_what_is_shown_can_be_pasted(check):
    odd = {"time": 1772704923.25, "no": "yes", "": [None, 1.5, 1e30, "1", {}], "a: b": "\x7f\x85\u2028é😀\n #", "<<": 1}
    case = f"- name: new\n  lines: |\n    {json.dumps(odd)}\n    {{\"big\":12345678901234567890.10}}\n    {{\n"
    config = TAIL + "<match **>\n@type null\n@id out: 1\n</match>"
    shown = check(config, case, "--show").stdout
    assert shown.count("time: 2026-03-05T10:02:03.250Z") == shown.count("time:") == 1
    assert shown.partition("\n")[2] in check(config, case, status=3).stdout
    assert check(config, case + shown).stdout.endswith("1 passed, 0 failed.\n")


def test_lines_are_joined(check):
    check(r"""
        <source>
          @type tail
          @id java
          path java.log
          path_key file
          max_line_size 100
          tag java
          <parse>
            @type multiline
            format_firstline /^\d/
            format1 /^(?<n>\d+) (?<text>.*)/
          </parse>
        </source>
        <source>
          @type tail
          @id plain
          path *.log
          tag plain.*
          format none
        </source>
        <filter plain.concat.log>
          @type concat
          key message
          multiline_start_regexp /^start/
          timeout_label @LATE
        </filter>
        <match plain.trace.log>
          @type detect_exceptions
          remove_tag_prefix plain
        </match>
        <label @LATE>
          <match **>
            @type null
            @id late
          </match>
        </label>
    """ + TO_OUT, rf"""
        - source: java
          lines: [stray, 1 first, "  more", 2 second, "  and more", 3 {"x" * 200}, 4 last]
          expect:
            out:
              - record: {{n: "1", text: "first\n  more", file: java.log}}
              - contains: {{text: "second\n  and more"}}
              - contains: {{text: last}}
          dropped: {{unmatched_line: 1, line_too_long: 1}}
        - source: plain
          path: concat.log
          lines: [start a, b, start c, d]
          expect:
            out: [record: {{message: "start a\nb"}}]
            late: [record: {{message: "start c\nd"}}]
        - source: plain
          path: trace.log
          lines: |
            java.lang.IllegalStateException: no
                at Main.run(Main.java:3)
          expect:
            out:
              - tag: trace.log
                record: {{message: "java.lang.IllegalStateException: no\n    at Main.run(Main.java:3)"}}
    """)


def test_a_containers_lines_without_the_api(check, server):
    result = check(NODE.format(port=server.server_port) + TO_OUT, """
        - path: /var/log/pods/shop_web-1_0f8e/nginx/0.log
          lines: |
            2026-03-05T10:02:03Z stdout P one long
            2026-03-05T10:02:04Z stdout F  line
          expect:
            out:
              - time: 2026-03-05T10:02:03Z
                record:
                  log: one long line
                  stream: stdout
                  kubernetes: {container_name: nginx, namespace_name: shop, pod_name: web-1, pod_id: 0f8e,
                               restart_count: 0}
    """)
    assert "kubernetes_metadata does not ask the Kubernetes API" in result.stderr


def test_labels_errors_and_other_sources(check):
    check("""
        <source>
          @type forward
          bind 127.0.0.1
          @label @IN
        </source>
        <source>
          @type syslog
          bind 127.0.0.1
          tag sys
          source_hostname_key peer
        </source>
        <source>
          @type tcp
          bind 127.0.0.1
          tag net
          format json
        </source>
        <label @IN>
          <filter **>
            @type throttle
            group_key app
            group_bucket_limit 3
          </filter>
          <filter **>
            @type record_transformer
            enable_ruby true
            <record>
              share ${10 / record["n"]}
            </record>
          </filter>
          <match **>
            @type rewrite_tag_filter
            @label @SORTED
            <rule>
              key app
              pattern /(.+)/
              tag app.$1
            </rule>
          </match>
        </label>
        <label @SORTED>
          <match app.loop>
            @type relabel
            @label @SORTED
          </match>
          <match app.a app.b>
            @type relabel
            @label @ROOT
          </match>
        </label>
        <label @ERROR>
          <match **>
            @type null
            @id errors
          </match>
        </label>
    """ + TO_OUT, """
        - &routes
          source: forward
          tag: in
          records: [{app: a, n: 1}, {app: b, n: 2}, {app: a, n: 5}, {app: a, n: 0}, {app: a, n: 1}, {app: c, n: 1},
                    {app: loop, n: 1}]
          expect:
            out: [{tag: app.a, contains: {share: 10}}, {tag: app.b}, {tag: app.a, contains: {share: 2}}]
            errors: [{tag: in, record: {app: a, n: 0}}]
          dropped: {filter_failed: 1, filtered_out: 1, no_match: 1, routing_loop: 1}
        - <<: *routes
          name: no case sees what another has left
        - source: syslog
          lines: ["<11>Mar  5 10:02:03 web app: full"]
          expect:
            out: [{tag: sys.user.err, record: {host: web, ident: app, message: full, peer: localhost}}]
        - source: tcp
          lines: ['{"n":1}', "oops"]
          expect:
            out: [{tag: net, record: {n: 1}}]
            errors: [record: {unmatched_line: oops}]
          dropped: {unmatched_line: 1}
        - tag: top
          records: [{n: 1}]
          expect: {out: [tag: top]}
    """)


@pytest.mark.parametrize("cases, message", [
    ("", "expected a list of cases"),
    ("name: alone", "1:1: expected a list of cases"),
    ("- line: a", "1:3: a case has no key line; did you mean lines?"),
    ("- name: empty", "a case needs either lines or records"),
    ('- lines: [{"n":1}]', "1:11: write lines: |"),
    ("- {lines: a, tag: b}", "tag goes with records"),
    ("- lines: a", "the case needs a source, one of tail, tail#2"),
    ("- {lines: a, source: http}", "give this source records"),
    ("- {lines: a, source: tial}", "there is no source tial; give one of tail, tail#2"),
    ("- {lines: a, source: tail#2}", "the case needs a path"),
    ("- records: [{n: 1}]", "the case needs a tag"),
    ("- {lines: a, source: tail, expect: {tail: 1}}", "records end in no output tail; they can end in out"),
    ("- {lines: a, expect: {out: [n: 1]}}", "an expected record has no key n; its keys are record, contains"),
    ("- {lines: a, expect: {out: [time: noon]}}", "write a time like"),
    ("- {lines: a, source: tail, lookups: {grep: {}}}", "no filter grep looks anything up"),
    ("- lines: !include app.log", "cases cannot include a file")])
def test_bad_cases(check, cases, message):
    config = TAIL + TAIL.replace("app.log", "*.txt").replace("tag app", "tag *")
    error = check(config + "<source>\n@type http\nbind 127.0.0.1\n</source>\n" + TO_OUT, cases, status=1).stderr
    assert error.startswith("cases.yaml:") and message in error


def test_it_touches_no_file_port_or_state(check, start, configure, tmp_path):
    """The daemon of the very same config is run afterwards, to show that each of these would be noticed."""
    for folder in ["data", "out", "pods/shop_web_1/app"]:
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "pods/shop_web_1/app/0.log").write_text("")
    libc = ctypes.CDLL(None)
    watch = libc.inotify_init()
    for folder in ["data", "out", "pods", "pods/shop_web_1/app"]:
        assert libc.inotify_add_watch(watch, bytes(tmp_path / folder), 0xFFF) > 0
    with open(watch, "rb") as events, socket.create_server(("127.0.0.1", 0)) as peer:
        port = peer.getsockname()[1]
        config = NODE.format(port=port) + f"""
            <filter rest>
              @type stdout
            </filter>
            <match rest>
              @type copy
              <store>
                @type file
                path out/file
              </store>
              <store>
                @type http
                endpoint http://127.0.0.1:{port}
              </store>
              <store>
                @type forward
                <server>
                  host 127.0.0.1
                  port {port}
                </server>
              </store>
              <store>
                @type stream
                stream logs
              </store>
              <store>
                @type exec
                command touch out/ran
                format json
              </store>
              <store>
                @type stdout
                @id printed
              </store>
            </match>
            <stream logs>
            </stream>
        """
        # It could not listen on the port, since that is taken.
        tcp = f"<source>\n@type tcp\nbind 127.0.0.1\nport {port}\ntag rest\nformat none\n</source>"
        result = check(config + tcp, """
            - name: by file
              source: tail
              path: pods/shop_web_1/app/0.log
              lines: [2026-03-05T10:02:03Z stdout F ready]
              expect: &all {file: 1, http: 1, forward: 1, stream: 1, exec: 1, printed: 1}
            - {name: by port, source: tcp, lines: ready, expect: *all}
        """)
        assert result.stdout == "ok    by file\nok    by port\n2 passed, 0 failed.\n"
        assert select.select([events, peer], [], [], 0)[0] == []
        assert sorted(os.listdir(tmp_path)) == ["cases.yaml", "data", "lagline.conf", "out", "pods"]

        configure(config)
        start().until(lambda: len(select.select([events, peer], [], [], 0)[0]) == 2)
