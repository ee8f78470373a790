package config

import (
	"errors"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// list is a pflag.Value that gathers items, from commas and from repeated flags.
type list struct {
	target *[]string
	kind   string
	// check, if set, refuses an item.
	check func(string) error
}

// patterns is a list of names, globs and regular expressions.
func patterns(target *[]string) *list {
	return &list{target: target, kind: "names", check: source.CheckPattern}
}

func (l *list) Type() string   { return l.kind }
func (l *list) String() string { return strings.Join(*l.target, ",") }

func (l *list) Set(text string) error {
	items, err := splitList(text)
	if err != nil {
		return err
	}
	return l.add(items)
}

// add refuses an empty list: an empty --tables would publish every table.
func (l *list) add(items []string) error {
	if len(items) == 0 {
		return errors.New("the list is empty; give at least one item, or leave the setting out")
	}
	for _, item := range items {
		if l.check == nil {
			break
		}
		if err := l.check(item); err != nil {
			return err
		}
	}
	*l.target = append(*l.target, items...)
	return nil
}

// leadingRegexp finds a regular expression that is a whole item. It takes no bare slash
// within one, so that names such as /BIC/A,/BIC/B stay apart.
var leadingRegexp = regexp.MustCompile(`^(/(?:[^/\\\n]|\\.)+/)[ \t]*(?:[,\n]|$)`)

// splitList cuts at commas and line ends, except within a [bracketed] name or a /regular expression/.
func splitList(text string) ([]string, error) {
	var items []string
	begin, bracketed := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case bracketed && strings.HasPrefix(text[i:], "]]"):
			i++
		case bracketed:
			bracketed = c != ']'
		case c == '/' && strings.TrimSpace(text[begin:i]) == "":
			if found := leadingRegexp.FindStringSubmatch(text[i:]); found != nil {
				i += len(found[1]) - 1
			}
		case c == '[':
			before := strings.TrimSpace(text[begin:i])
			bracketed = before == "" || strings.HasSuffix(before, ".")
		case c == ',' || c == '\n':
			items = append(items, strings.TrimSpace(text[begin:i]))
			begin = i + 1
		}
	}
	if bracketed {
		return nil, unexpected(text[begin:], "a ] to close the name")
	}
	items = append(items, strings.TrimSpace(text[begin:]))
	return slices.DeleteFunc(items, func(item string) bool { return item == "" }), nil
}

// checkBroker takes host and host:port. Kafka's client reads an empty host as
// this machine, which nobody asked for.
func checkBroker(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil && !strings.Contains(address, ":") {
		host, port = address, "9092"
	}
	n, err := strconv.ParseUint(port, 10, 16)
	validPort := err == nil && n > 0
	validHost := host != "" && !strings.ContainsAny(host, " \t/@;")
	if !validPort || !validHost {
		return unexpected(address, "host:port with no scheme, and commas between brokers")
	}
	return nil
}
