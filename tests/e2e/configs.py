"""Pieces of config that several suites use."""
TAIL = """
<source>
  @type tail
  path app.log
  read_from_head true
  tag app
  format json
</source>
"""
WRITE = TAIL + """
<match app>
  @type stream
  stream logs
  partition_key user_id
</match>
"""
