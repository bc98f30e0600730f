#include "formats/grok/patterns.h"

namespace lagline {

constexpr std::string_view kGrokBasePatterns = R"grok(
# Text
WORD \b\w+\b
NOTSPACE \S+
SPACE \s*
DATA .*?
GREEDYDATA .*
QUOTEDSTRING (?<!\\)(?:"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|`(?:[^`\\]++|\\.)*+`)
QS %{QUOTEDSTRING}
LOGLEVEL (?i:trace|debug|info(?:rmation)?|notice|warn(?:ing)?|err(?:or)?|%{LOGLEVEL_GRAVE})
LOGLEVEL_GRAVE (?i:crit(?:ical)?|alert|fatal|severe|emerg(?:ency)?)

# Numbers. A search must not start in the middle of one.
INT [-+]?\d+
POSINT \b[1-9]\d*\b
NONNEGINT \b\d+\b
BASE10NUM (?<![-+.\d])[-+]?(?>\d*\.\d+|\d+)
NUMBER %{BASE10NUM}
BASE16NUM (?<!\h)[-+]?(?:0x)?\h+
BASE16FLOAT \b(?<![.\h])[-+]?(?:0x)?(?:\h+(?:\.\h*)?|\.\h+)\b

# Identifiers
USERNAME [-.\w]+
USER %{USERNAME}
EMAIL_ATOM [-\w!#$%&'*+/=?^`{|}~]+
EMAILLOCALPART %{EMAIL_ATOM}(?:\.%{EMAIL_ATOM})*
EMAILADDRESS %{EMAILLOCALPART}@%{HOSTNAME}
UUID \h{8}(?:-\h{4}){3}-\h{12}
URN urn:[a-zA-Z\d][-a-zA-Z\d]{0,31}:(?:[-\w()+,.:=@;$!*'/?#]|%\h\h)+

# Addresses
COMMONMAC \h\h(?::\h\h){5}
WINDOWSMAC \h\h(?:-\h\h){5}
CISCOMAC \h{4}(?:\.\h{4}){2}
MAC %{COMMONMAC}|%{WINDOWSMAC}|%{CISCOMAC}
IPV4_OCTET 25[0-5]|2[0-4]\d|[01]?\d\d?
IPV4 (?<!\d)%{IPV4_OCTET}(?:\.%{IPV4_OCTET}){3}(?!\d)
# IPV6_N is an address with N groups after its "::". The longest is tried first, and the last two may be an IPv4 address.
IPV6_END %{IPV4}|\h{1,4}:\h{1,4}
IPV6_FULL (?:\h{1,4}:){6}%{IPV6_END}
IPV6_7 ::(?:\h{1,4}:){5}%{IPV6_END}
IPV6_6 \h{0,4}::(?:\h{1,4}:){4}%{IPV6_END}
IPV6_5 (?:\h{1,4}(?::\h{1,4})?)?::(?:\h{1,4}:){3}%{IPV6_END}
IPV6_4 (?:\h{1,4}(?::\h{1,4}){0,2})?::(?:\h{1,4}:){2}%{IPV6_END}
IPV6_3 (?:\h{1,4}(?::\h{1,4}){0,3})?::\h{1,4}:%{IPV6_END}
IPV6_2 (?:\h{1,4}(?::\h{1,4}){0,4})?::%{IPV6_END}
IPV6_1 (?:\h{1,4}(?::\h{1,4}){0,5})?::\h{1,4}
IPV6_0 (?:\h{1,4}(?::\h{1,4}){0,6})?::
IPV6_SHORT %{IPV6_7}|%{IPV6_6}|%{IPV6_5}|%{IPV6_4}|%{IPV6_3}|%{IPV6_2}|%{IPV6_1}|%{IPV6_0}
IPV6 (?=\h{0,4}:)(?:%{IPV6_FULL}|%{IPV6_SHORT})(?:%[-.\w]+)?
IP %{IPV6}|%{IPV4}
HOSTNAME_LABEL [a-zA-Z\d][-a-zA-Z\d]{0,62}
HOSTNAME \b%{HOSTNAME_LABEL}(?:\.%{HOSTNAME_LABEL})*\.?
IPORHOST %{IP}|%{HOSTNAME}
HOSTPORT %{IPORHOST}:%{POSINT}

# Paths and URIs
UNIXPATH /[-/[:alnum:]_%!$@:.,+~]*
WINPATH (?:[a-zA-Z]+:|\\)\\[^?*]*
PATH %{UNIXPATH}|%{WINPATH}
TTY /dev/(?:pts|tty)\w*/?\d+
URIPROTO [a-zA-Z][-+.a-zA-Z\d]+
URIPATH /[-/\w$.+!*'(){},~:;=@#%&]*
URIQUERY [-/\w$.+!*'(){},~:;=@#%&|?\[\]<>]*
URIPARAM \?%{URIQUERY}
URIPATHPARAM %{URIPATH}%{URIPARAM}?
URI %{URIPROTO}://(?:%{USER}(?::[^@]*)?@)?%{URIHOST}?%{URIPATHPARAM}?

# Parts of dates
MONTH_FIRST_HALF (?i:jan(?:uary?)?|feb(?:ruary?)?|m[aä]r(?:ch|z)?|mrz|apr(?:il)?|ma[yi]|jun[ei]?)
MONTH_SECOND_HALF (?i:jul[yi]?|aug(?:ust)?|sep(?:tember)?|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?)
MONTH \b(?:%{MONTH_FIRST_HALF}|%{MONTH_SECOND_HALF})\b
MONTHNUM 1[0-2]|0?[1-9]
MONTHNUM2 1[0-2]|0[1-9]
MONTHDAY 3[01]|[12]\d|0?[1-9]
DAY (?:Mon|Fri|Sun)(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Sat(?:urday)?
YEAR \d\d(?:\d\d)?
HOUR 2[0-3]|[01]?\d
MINUTE [0-5]\d
SECOND (?:60|[0-5]?\d)(?:[.,:]\d+)?
ISO8601_SECOND %{SECOND}
TIME %{HOUR}:%{MINUTE}:%{SECOND}(?!\d)
TZ UTC|GMT|[ACEMP][SD]T
ISO8601_TIMEZONE Z|[-+]%{HOUR}:?%{MINUTE}

# Dates and times
DATE_US %{MONTHNUM}[-/]%{MONTHDAY}[-/]%{YEAR}
DATE_EU %{MONTHDAY}[-/.]%{MONTHNUM}[-/.]%{YEAR}
DATE %{DATE_US}|%{DATE_EU}
DATESTAMP %{DATE}[ -]%{TIME}
TIMESTAMP_ISO8601 %{YEAR}-%{MONTHNUM}-%{MONTHDAY}[ T]%{HOUR}:?%{MINUTE}(?::?%{SECOND})?%{ISO8601_TIMEZONE}?
DATESTAMP_RFC822 %{DAY} %{MONTH} %{MONTHDAY} %{YEAR} %{TIME} %{TZ}
DATESTAMP_RFC2822 %{DAY}, %{MONTHDAY} %{MONTH} %{YEAR} %{TIME} %{ISO8601_TIMEZONE}
DATESTAMP_OTHER %{DAY} %{MONTH} +%{MONTHDAY} %{TIME} %{TZ} %{YEAR}
DATESTAMP_EVENTLOG %{YEAR}%{MONTHNUM2}%{MONTHDAY}%{HOUR}%{MINUTE}%{SECOND}
SYSLOGTIMESTAMP %{MONTH} +%{MONTHDAY} %{TIME}
HTTPDATE %{MONTHDAY}/%{MONTH}/%{YEAR}:%{TIME} %{INT}
HTTPDERROR_DATE %{DAY} %{MONTH} +%{MONTHDAY} %{TIME} %{YEAR}
CATALINA_DATESTAMP %{MONTH} %{MONTHDAY}, %{YEAR} %{TIME} [AP]M
TOMCAT_DATESTAMP %{YEAR}-%{MONTHNUM}-%{MONTHDAY} %{TIME} %{ISO8601_TIMEZONE}

# Parts of logs
PROG [!-~&&[^\[\]]]+
SYSLOGHOST %{IPORHOST}
SYSLOG5424PRINTASCII [!-~]+
SYSLOG5424SD (?:\[(?:"(?:[^"\\]++|\\.)*+"|[^\]"])*+\])+
CRON_ACTION [ A-Z]+
HTTPDUSER %{EMAILADDRESS}|%{USER}
JAVA_NAME [a-zA-Z_$][\w$]*
JAVACLASS %{JAVA_NAME}(?:\.%{JAVA_NAME})*
JAVAMETHOD <init>|<clinit>|%{JAVA_NAME}
JAVAFILE [-\w$. ]+
JAVATHREAD [A-Z]{2}-Processor\d+
JAVALOGMESSAGE .*
RUBY_LOGLEVEL DEBUG|INFO|WARN|ERROR|FATAL

# Other names
COMMONAPACHELOG %{HTTPD_COMMONLOG}
COMBINEDAPACHELOG %{HTTPD_COMBINEDLOG}
)grok";

constexpr std::string_view kGrokLegacyPatterns = R"grok(
URIHOST %{IPORHOST}(?::%{POSINT:port})?

# Syslog
SYSLOGPROG %{PROG:program}(?:\[%{POSINT:pid}\])?
SYSLOGFACILITY <%{NONNEGINT:facility}\.%{NONNEGINT:priority}>
SYSLOG_ORIGIN (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource}
SYSLOGBASE %{SYSLOGTIMESTAMP:timestamp} %{SYSLOG_ORIGIN} %{SYSLOGPROG}:
SYSLOGBASE2 (?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) %{SYSLOG_ORIGIN}(?: %{SYSLOGPROG}:)?
SYSLOGLINE %{SYSLOGBASE2} %{GREEDYDATA:message}
CRONLOG %{SYSLOGBASE} \(%{USER:user}\) %{CRON_ACTION:action} \(%{DATA:message}\)
SYSLOG5424PRI <%{NONNEGINT:syslog5424_pri}>
SYSLOG5424_WHEN_WHERE (?:%{TIMESTAMP_ISO8601:syslog5424_ts}|-) +(?:%{IPORHOST:syslog5424_host}|-)
SYSLOG5424_PROCESS (?:-|%{SYSLOG5424PRINTASCII:syslog5424_app}) +(?:-|%{SYSLOG5424PRINTASCII:syslog5424_proc})
SYSLOG5424_KIND (?:-|%{SYSLOG5424PRINTASCII:syslog5424_msgid}) +(?:-|%{SYSLOG5424SD:syslog5424_sd})?
SYSLOG5424_START %{SYSLOG5424PRI}%{NONNEGINT:syslog5424_ver}
SYSLOG5424BASE %{SYSLOG5424_START} +%{SYSLOG5424_WHEN_WHERE} +%{SYSLOG5424_PROCESS} +%{SYSLOG5424_KIND}
SYSLOG5424LINE %{SYSLOG5424BASE} +%{GREEDYDATA:syslog5424_msg}

# Apache and nginx
HTTPD_CLIENT %{IPORHOST:clientip} %{HTTPDUSER:ident} %{HTTPDUSER:auth}
HTTPD_REQUEST %{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest}
HTTPD_RESPONSE (?:%{NUMBER:response}|-) (?:%{NUMBER:bytes}|-)
HTTPD_COMMONLOG %{HTTPD_CLIENT} \[%{HTTPDATE:timestamp}\] "%{HTTPD_REQUEST}" %{HTTPD_RESPONSE}
HTTPD_COMBINEDLOG %{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}
HTTPD_WHEN \[%{HTTPDERROR_DATE:timestamp}\]
HTTPD20_ERRORLOG %{HTTPD_WHEN} \[%{LOGLEVEL:loglevel}\] (?:\[client %{IPORHOST:clientip}\] )?%{GREEDYDATA:message}
HTTPD24_ORIGIN \[%{WORD:module}?:%{LOGLEVEL:loglevel}\] \[pid %{POSINT:pid}(?::tid %{NUMBER:tid})?\]
HTTPD24_CAUSE \(%{POSINT:proxy_errorcode}\)%{DATA:proxy_message}:
HTTPD24_CLIENT \[client %{IPORHOST:clientip}:%{POSINT:clientport}\]
HTTPD24_DETAILS (?:%{HTTPD24_CAUSE} )?(?:%{HTTPD24_CLIENT} )?(?:(?<errorcode>AH\d+): )?
HTTPD24_ERRORLOG %{HTTPD_WHEN} %{HTTPD24_ORIGIN} %{HTTPD24_DETAILS}%{GREEDYDATA:message}
HTTPD_ERRORLOG %{HTTPD20_ERRORLOG}|%{HTTPD24_ERRORLOG}

# Java and Ruby
JAVASTACKTRACEPART \s*at %{JAVACLASS:class}\.%{JAVAMETHOD:method}\(%{JAVAFILE:file}(?::%{NUMBER:line})?\)
CATALINALOG %{CATALINA_DATESTAMP:timestamp} %{JAVACLASS:class} %{JAVALOGMESSAGE:logmessage}
TOMCATLOG %{TOMCAT_DATESTAMP:timestamp} \| %{LOGLEVEL:level} \| %{JAVACLASS:class} - %{JAVALOGMESSAGE:logmessage}
RUBY_LOGGER_START [DIWEF], \[%{TIMESTAMP_ISO8601:timestamp} #%{POSINT:pid}\]
RUBY_LOGGER %{RUBY_LOGGER_START} +%{RUBY_LOGLEVEL:loglevel} -- +%{DATA:progname}: %{GREEDYDATA:message}
)grok";

constexpr std::string_view kGrokEcsPatterns = R"grok(
URIHOST %{IPORHOST}(?::%{POSINT})?

# Syslog
SYSLOGPROG %{PROG:process.name}(?:\[%{POSINT:process.pid:integer}\])?
SYSLOGFACILITY <%{NONNEGINT:log.syslog.facility.code:integer}\.%{NONNEGINT:log.syslog.priority:integer}>
SYSLOGBASE %{SYSLOGTIMESTAMP:timestamp} (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:host.hostname} %{SYSLOGPROG}:

# Apache and nginx. A dash makes no field.
HTTPD_CLIENT %{IPORHOST:source.address} (?:-|%{HTTPDUSER:apache.access.user.identity}) (?:-|%{HTTPDUSER:user.name})
HTTPD_REQUEST %{WORD:http.request.method} %{NOTSPACE:url.original}(?: HTTP/%{NUMBER:http.version})?|%{DATA}
HTTPD_RESPONSE (?:%{INT:http.response.status_code:integer}|-) (?:%{INT:http.response.body.bytes:integer}|-)
HTTPD_COMMONLOG %{HTTPD_CLIENT} \[%{HTTPDATE:timestamp}\] "%{HTTPD_REQUEST}" %{HTTPD_RESPONSE}
HTTPD_COMBINEDLOG %{HTTPD_COMMONLOG} "(?:-|%{DATA:http.request.referrer})" "(?:-|%{DATA:user_agent.original})"
)grok";

}  // namespace lagline
