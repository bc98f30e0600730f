# Searches with Ruby's own Regexp. A question is a JSON array: the flags, the pattern, and subjects in hex. The answer is
# "refused", or for each subject "-" or the first match's groups as byte offsets.
require 'json'

$VERBOSE = nil
$stdin.set_encoding('UTF-8')

# Ruby raises on bytes that are not UTF-8, and lagline takes each for U+FFFD. Here they are single bytes that no
# sequence starts or goes on with, so that both texts have the same characters.
def bounds(regexp, subject)
  match = regexp.match(subject.scrub("\uFFFD")) or return '-'
  (0...match.size).map { |i| match.begin(i) ? match.offset(i).map { subject[0, _1].bytesize }.join('-') : 'x' }.join(',')
end

$stdin.each_line do |line|
  flags, pattern, *subjects = JSON.parse(line)
  regexp = Regexp.new(pattern, flags.each_char.sum { { 'i' => 1, 'x' => 2, 'm' => 4 }[_1] })
  puts [*regexp.names, *subjects.map { bounds(regexp, [_1].pack('H*').force_encoding('UTF-8')) }].join(' ')
rescue RegexpError
  puts 'refused'
end
