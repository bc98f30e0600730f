# What the examples in this folder share: JSON logs from $LOG_DIR, with the tag app.

<source>
  @type tail
  @id app_logs
  path "#{ENV['LOG_DIR'] || '/var/log/app'}/*.log"
  read_from_head true
  tag app
  <parse>
    @type json
  </parse>
</source>

<system>
  root_dir ./data
</system>
