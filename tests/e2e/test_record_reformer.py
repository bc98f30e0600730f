"""What record_reformer adds to record_transformer and to the output record_modifier, whose code it shares."""
import json

import pytest

from configs import TAIL

PRINT = """
<match **>
  @type stdout
</match>
<label @ERROR>
  <match **>
    @type stdout
  </match>
</label>
"""


@pytest.mark.parametrize("options, tag, record", [
    ("tag new.${tag}.${user}\nremove_keys user\n<record>\nnext ${n + 1}\n</record>", "new.app.ada",
     {"n": 1, "next": "2"}),
    ("output_tag ${tags[0]}2\nauto_typecast true\nnext ${record['n'] + 1}\nuser ${user.upcase}", "app2",
     {"user": "ADA", "n": 1, "next": 2}),
    ("tag x.${tags[-1]}\nenable_ruby false\nrenew_record true\nkeep_keys n\n<record>\nwho ${user}${absent}\n</record>",
     "x.app", {"n": 1, "who": "ada"}),
    ("tag new\nuser nobody\nnext ${absent}", "app", {"user": "ada", "n": 1})])
def test_a_record_and_its_tag(configure, lagline, tmp_path, options, tag, record):
    (tmp_path / "app.log").write_text('{"user": "ada", "n": 1}\n')
    configure(f"{TAIL}\n<match app>\n@type record_reformer\n{options}\n</match>\n{PRINT}")
    result = lagline("-c", "lagline.conf", "--once")
    assert result.stdout.split(" ", 3)[3] == f"{tag}: {json.dumps(record, separators=(',', ':'))}\n"
    assert ("undefined variable or field 'absent'" in result.stderr) == (tag == "app")


def test_the_example(run_example):
    assert run_example("record_reformer", [{"service": "shop"}]).endswith(' service.shop: {"first_tag":"app"}\n')
