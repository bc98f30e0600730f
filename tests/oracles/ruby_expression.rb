# Evaluates code with Ruby itself. A question is "ZONE RECORD CODE", tab-separated, with ¶ for a line break in the code.
# The answer is the result as JSON, followed by the record if the code changed it, or "raises".
require 'base64'
require 'cgi'
require 'date'
require 'digest'
require 'ipaddr'
require 'json'
require 'securerandom'
require 'socket'
require 'tempfile'
require 'time'
require 'uri'

$VERBOSE = nil
$stdin.set_encoding('UTF-8')
Encoding.default_external = 'UTF-8'
ENV.replace('STAGE' => 'prod', 'EMPTY' => '', 'PORT' => '8080')

def Socket.gethostname = 'web-1'
def Socket.ip_address_list = %w[127.0.0.1 203.0.113.9 172.17.0.2 ::1 fe80::1%lo fd00::5].map { Addrinfo.ip(_1) }
def Dir.pwd = '/srv/app'
def Process.pid = 4321
def Time.now(**zone) = Time.at(1_709_600_523, 45_678_912, :nsec, **zone)
def DateTime.now = Time.now.to_datetime
def Date.today = Time.now.to_date

# Ruby 3.2 removed this. Configs that were written for earlier versions rely on it.
Object.define_method(:=~) { |_pattern| nil }

# The one file that the code may ask for is a stand-in.
TOKEN = Tempfile.new.tap { _1.write("secret\n") }.tap(&:flush)
File.singleton_class.prepend(Module.new do
  def read(path, ...) = super(path == '/etc/token' ? TOKEN.path : path, ...)
  def exist?(path) = super(path == '/etc/token' ? TOKEN.path : path)
end)

# What record_modifier calls `time`: a count of seconds that also knows its nanoseconds.
class EventTime < BasicObject
  def sec = 1_609_459_200
  def nsec = 123_456_789
  def to_int = sec
  def to_f = sec + nsec / 1e9
  def to_r = sec + nsec / 1_000_000_000r
  def to_time = ::Time.at(to_r)
  def ==(other) = sec == other
  def method_missing(...) = sec.public_send(...)
end

def evaluate(code, record, tag, tag_parts, time) = binding.eval(code)

def plain(value)
  case value
  when EventTime then value.sec
  when Rational, IPAddr then value.to_s
  when Float then value.finite? ? value : nil
  when Array then value.map { |item| plain(item) }
  when Hash then value.transform_values { |item| plain(item) }
  else value
  end
end

$stdin.each_line(chomp: true) do |line|
  ENV['TZ'], json, code = line.split("\t", 3)
  record = JSON.parse(json)
  result = evaluate(code.tr('¶', "\n"), record, 'app.web.access', %w[app web access], EventTime.new)
  puts [plain(result).to_json, *(plain(record).to_json if plain(record).to_json != json)].join(' ')
rescue StandardError, SyntaxError
  puts 'raises'
end
