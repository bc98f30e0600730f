# Answers with Ruby's own Time. A question is "print ZONE FORMAT NANOS" or "parse ZONE FORMAT TEXT", tab-separated.
require 'date'
require 'time'

$stdin.each_line(chomp: true) do |line|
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
