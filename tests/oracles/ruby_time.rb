# Answers with Ruby's own Time. A question is "print ZONE FORMAT NANOS" or "parse ZONE FORMAT TEXT", tab-separated.
# "zones" asks for all names of zones that Ruby knows, each with its offset in minutes.
require 'date'
require 'time'

# Ruby does not list them, so each word in its library is tried, and each short run of letters.
def zones
  words = File.binread($LOADED_FEATURES.grep(/date_core/)[0]).scan(/[a-z][a-z. -]*[a-z]/) | ('a'..'zzz').to_a
  words.flat_map { [_1, _1.upcase, "#{_1} Standard Time", "#{_1} Daylight Time", "#{_1} DST"] }.filter_map do |name|
    parts = Date._strptime(name, '%Z')
    "#{name}=#{parts[:offset] / 60}" if parts && parts[:offset] && !parts[:leftover]
  end
end

$stdin.each_line(chomp: true) do |line|
  next puts zones.join(',') if line == 'zones'

  verb, zone, format, argument = line.split("\t", 4)
  ENV['TZ'] = zone
  if verb == 'print'
    time = Time.at(Rational(argument.to_i, 10**9))
    puts (zone == 'UTC' ? time.utc : time).strftime(format)
  else
    begin
      # Time.strptime drops most zone names that Date knows.
      parser = format.end_with?('%z') ? DateTime : Time
      puts (parser.strptime(argument, format).to_time.to_r * 10**9).to_i
    rescue ArgumentError
      puts 'refused'
    end
  end
end
