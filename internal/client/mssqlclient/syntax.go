package mssqlclient

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// No error in this file quotes its input. If the user's quoting is wrong, any part of
// the input may be a piece of the password.

const (
	maxLength = 8 << 10
	urlForm   = "sqlserver://user@host:1433?database=shop"
)

var (
	urlPrefix      = regexp.MustCompile(`(?i)^(jdbc:)?sqlserver://`)
	odbcPrefix     = regexp.MustCompile(`(?i)^odbc:`)
	anyScheme      = regexp.MustCompile(`(?i)^[a-z][a-z0-9+.-]*:`)
	serverKeyword  = regexp.MustCompile(`(?i)(^|;)\s*(server|data ?source|addr|address|network address)\s*=`)
	anyKeyword     = regexp.MustCompile(`([^=;]*)=\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|\{(?:[^}]|\}\})*\}|[^;]*)`)
	endsInQuery    = regexp.MustCompile(`\?[^;]*=[^;]*$`)
	tcpPrefix      = regexp.MustCompile(`(?i)^tcp:\d*\D`)
	sqlServerNames = regexp.MustCompile(`(?i)sql ?server|sql native|msodbcsql|msoledbsql|sqloledb|sqlncli|sqlclient|freetds|tdsodbc`)
	startsAsOption = regexp.MustCompile(`^\s*[\w ]+=`)
	hostName       = regexp.MustCompile(`^[\pL\pN_.-]+$`)
	instanceName   = regexp.MustCompile(`^[\pL\pN_$#&-]+$`)
	otherProtocol  = regexp.MustCompile(`(?i)^((np|lpc|admin|via):\D|\\\\|\(localdb\))`)

	errURL = errors.New("is not a valid URL")
)

// pair is an option as it was written.
type pair struct{ name, value string }

// IsConnectionString reports whether a text is meant for SQL Server, as a URL
// or in the form of ADO.NET, JDBC or ODBC. It may still have mistakes.
func IsConnectionString(text string) bool {
	text = unwrap(text[:min(len(text), maxLength)])
	if urlPrefix.MatchString(text) {
		return true
	}
	text = odbcPrefix.ReplaceAllString(text, "")
	if driver := driverOf(text); driver != "" && !sqlServerNames.MatchString(driver) {
		return false
	}
	return !strings.HasPrefix(text, "//") && !anyScheme.MatchString(text) && serverKeyword.MatchString(text)
}

// driverOf returns the driver that an ODBC string names, however else it is malformed.
func driverOf(text string) string {
	for _, keyword := range anyKeyword.FindAllStringSubmatch(text, -1) {
		if strings.EqualFold(strings.TrimSpace(keyword[1]), "driver") {
			return keyword[2]
		}
	}
	return ""
}

// unwrap removes the byte order mark, spaces and quotes that editors and .env files
// leave around a value.
func unwrap(text string) string {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	last := len(text) - 1
	quoted := last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'')
	if quoted {
		return strings.TrimSpace(text[1:last])
	}
	return text
}

// split returns the server and login that stand before a string's options, and
// those options. Its errors continue a sentence that names the string.
func split(text string) (head, options []pair, err error) {
	switch {
	case len(text) > maxLength:
		return nil, nil, fmt.Errorf("is longer than %d KiB; give certificates and tokens as files", maxLength>>10)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return nil, nil, errors.New("is not UTF-8 text; save it as UTF-8")
	case !IsConnectionString(text):
		return nil, nil, errors.New("does not name a SQL Server; write it as " + urlForm + ", or as an ADO.NET, JDBC or ODBC string with a server")
	}
	text = unwrap(text)
	prefix := urlPrefix.FindStringSubmatch(text)
	if prefix == nil {
		quotes := `{"'`
		if odbcPrefix.MatchString(text) || driverOf(text) != "" {
			quotes = "{"
		}
		options, err = splitKeywords(odbcPrefix.ReplaceAllString(text, ""), quotes)
		return nil, options, err
	}
	text = text[len(prefix[0]):]
	server, properties, _ := strings.Cut(text, ";")
	// Some tools write JDBC's form without its prefix.
	_, err = parseEndpoint(server)
	hasJDBCForm := err == nil && !endsInQuery.MatchString(text) && startsAsOption.MatchString(properties)
	if prefix[1] == "" && !hasJDBCForm {
		return splitURL(text)
	}
	options, err = splitKeywords(properties, "{")
	return []pair{{optServer, server}}, options, err
}

// splitURL is more lenient than net/url, which refuses DOMAIN\user and host\instance.
func splitURL(text string) (head, options []pair, err error) {
	location, query, _ := strings.Cut(text, "?")
	server, instance, _ := strings.Cut(location, "/")
	var login string
	if at := strings.LastIndex(server, "@"); at >= 0 {
		login, server = server[:at], server[at+1:]
	}
	user, password, _ := strings.Cut(login, ":")
	head = []pair{{optServer, server}, {optInstance, instance}, {optUser, user}, {optPassword, password}}
	for i := range head {
		head[i].value, err = url.PathUnescape(head[i].value)
		if err != nil {
			return nil, nil, errURL
		}
	}
	// These are signs of a password that has one of the URL's own characters.
	if _, err := parseEndpoint(head[0].value); err != nil || strings.Contains(instance, "@") || strings.Contains(text, "#") {
		return nil, nil, errURL
	}
	for option := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(option, "=")
		name, nameErr := url.QueryUnescape(name)
		value, valueErr := url.QueryUnescape(value)
		wellFormed := option == "" || strings.Contains(option, "=") && !strings.Contains(option, ";")
		if nameErr != nil || valueErr != nil || !wellFormed {
			return nil, nil, errors.New("has malformed options; write them as name=value&name=value, and percent-encode &, ; and % in values")
		}
		if option != "" {
			options = append(options, pair{name, value})
		}
	}
	return head, options, nil
}

// splitKeywords reads name=value;name=value. A value may open with one of quotes.
func splitKeywords(text, quotes string) (options []pair, err error) {
	const space = " \t\r\n"
	advice := "in braces, with any } doubled"
	if len(quotes) > 1 {
		advice = `in double quotes, with any " doubled`
	}
	for {
		text = strings.TrimLeft(text, ";"+space)
		if text == "" {
			return options, nil
		}
		name, rest, found := strings.Cut(text, "=")
		if !found || strings.Contains(name, ";") {
			return nil, fmt.Errorf("has no = in option %d; if a value has a semicolon, put it %s", len(options)+1, advice)
		}
		var value string
		rest = strings.TrimLeft(rest, space)
		if rest != "" && strings.Contains(quotes, rest[:1]) {
			value, text, found = cutQuoted(rest)
			text = strings.TrimLeft(text, space)
			if !found || text != "" && text[0] != ';' {
				return nil, fmt.Errorf("has a quote or brace in option %d that does not close at the value's end; put the whole value %s", len(options)+1, advice)
			}
		} else {
			value, text, _ = strings.Cut(rest, ";")
			value = strings.TrimRight(value, space)
		}
		options = append(options, pair{strings.TrimSpace(name), value})
	}
}

// cutQuoted reads the quoted value at the start of text, in which a doubled
// closing mark stands for itself.
func cutQuoted(text string) (value, rest string, closed bool) {
	mark := strings.Replace(text[:1], "{", "}", 1)
	var unquoted strings.Builder
	rest = text[1:]
	for {
		value, rest, closed = strings.Cut(rest, mark)
		unquoted.WriteString(value)
		if !closed || !strings.HasPrefix(rest, mark) {
			return unquoted.String(), rest, closed
		}
		unquoted.WriteString(mark)
		rest = rest[1:]
	}
}

// endpoint is where a server listens. If it has an instance and no port, the driver asks
// SQL Server Browser for the port.
type endpoint struct {
	host, instance string
	port           uint16
}

var errEndpoint = errors.New(`must be host, host,port, host:port or host\instance, with a port from 1 to 65535`)

func parseEndpoint(text string) (e endpoint, err error) {
	text = strings.TrimSpace(text)
	if otherProtocol.MatchString(text) {
		return e, errors.New("must be reached over TCP, not by named pipe, shared memory or LocalDB; enable TCP/IP for it and write host,port")
	}
	if tcpPrefix.MatchString(text) {
		text = text[len("tcp:"):]
	}
	// The port and the instance come in either order.
	text, e.instance, _ = strings.Cut(undouble(text), `\`)
	var port string
	var hasPort bool
	if at := strings.LastIndexAny(e.instance, ",:"); at >= 0 {
		e.instance, port = e.instance[:at], e.instance[at+1:]
		hasPort = true
	} else if at := strings.LastIndexAny(text, ",:"); at > strings.LastIndex(text, "]") && !isIP(text) {
		text, port = text[:at], text[at+1:]
		hasPort = true
	}
	if hasPort {
		number, err := strconv.ParseUint(strings.TrimSpace(port), 10, 16)
		if err != nil || number == 0 {
			return e, errEndpoint
		}
		e.port = uint16(number)
	}
	e.host, e.instance = strings.Trim(text, "[] "), strings.TrimSpace(e.instance)
	if e.host == "." || strings.EqualFold(e.host, "(local)") {
		e.host = "localhost"
	}
	validHost := isIP(e.host) || hostName.MatchString(e.host)
	validInstance := e.instance == "" || instanceName.MatchString(e.instance)
	if !validHost || !validInstance {
		return e, errEndpoint
	}
	return e, nil
}

// undouble turns a doubled backslash into one, for a host or user that was copied from
// JSON, Java or C#. No real host or user has two in a row.
func undouble(name string) string { return strings.Replace(name, `\\`, `\`, 1) }

func isIP(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Zone() == ""
}

func (e endpoint) String() string {
	text := e.host
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if e.instance != "" {
		text += `\` + e.instance
	}
	if e.port != 0 {
		text += ":" + strconv.Itoa(int(e.port))
	}
	return text
}
