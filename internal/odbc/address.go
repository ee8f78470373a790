package odbc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Attribute is one keyword of a connection string. Its value is plain text.
type Attribute struct{ Key, Value string }

// Vendor says how one driver spells the parts of a URL.
type Vendor struct {
	// Example is a URL to show with an error.
	Example string
	// Driver is the name under which the driver is usually registered.
	Driver string
	// Host, Port and Database are keywords.
	Host, Port, Database string
	DefaultPort          string
	// Defaults apply when the URL names a host and does not set them.
	Defaults []Attribute
	// Install is Config.Install.
	Install string
}

// maxURLBytes has room for the longest connection string with every byte escaped.
const maxURLBytes = 32 << 10

// ParseURL reads scheme://user:password@host:port/database?keyword=value. The
// keywords go to the driver: among them driver= names another one, and dsn= a
// data source, which makes the host optional. A password, if given, replaces the
// URL's. No error repeats the URL.
func ParseURL(raw, password string, vendor Vendor) (Config, error) {
	malformed := func(why string) (Config, error) {
		return Config{}, fmt.Errorf("the source's URL %s; it should look like %s", why, vendor.Example)
	}
	if len(raw) > maxURLBytes {
		return malformed(fmt.Sprintf("is over the limit of %d KiB", maxURLBytes>>10))
	}
	parsed, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || parsed.Opaque != "" || strings.Contains(raw, "#") || strings.Contains(parsed.Path, "@") {
		return malformed("cannot be read (write special characters as %XX, or use --source-password)")
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return malformed("has options that cannot be read (join them with &, and write special characters as %XX)")
	}
	if port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "1"), 10, 16); err != nil || port == 0 {
		return malformed("has a port outside 1 to 65535")
	}
	var attributes []Attribute
	add := func(key, value string) {
		if value != "" && attribute(attributes, key) == "" {
			attributes = append(attributes, Attribute{key, value})
		}
	}
	add("PWD", password)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if len(options[key]) > 1 {
			return malformed("repeats an option")
		}
		add(key, options.Get(key))
	}
	inURL, _ := parsed.User.Password()
	add("UID", parsed.User.Username())
	add("PWD", inURL)
	add(vendor.Database, strings.Trim(parsed.Path, "/"))
	if parsed.Hostname() != "" {
		add(vendor.Host, parsed.Hostname())
		add(vendor.Port, cmp.Or(parsed.Port(), vendor.DefaultPort))
		for _, preset := range vendor.Defaults {
			add(preset.Key, preset.Value)
		}
	}
	if attribute(attributes, "DSN") == "" {
		add("DRIVER", vendor.Driver)
		switch {
		case attribute(attributes, "DRIVER") == "":
			return malformed("names neither ?driver= nor ?dsn=")
		case vendor.Driver != "" && attribute(attributes, vendor.Database) == "":
			return malformed("names neither a database nor ?dsn=")
		}
	}
	return Config{Attributes: attributes, Install: vendor.Install}, nil
}

func attribute(attributes []Attribute, key string) string {
	for _, a := range attributes {
		if strings.EqualFold(a.Key, key) {
			return a.Value
		}
	}
	return ""
}

var keyword = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_. -]*$`)

// connectionString puts the driver or data source first, where managers look
// for it, and secrets last, where a driver that misreads braces harms least.
func connectionString(attributes []Attribute) (string, error) {
	rank := func(a Attribute) int {
		switch {
		case strings.EqualFold(a.Key, "DRIVER") || strings.EqualFold(a.Key, "DSN"):
			return 0
		case isSecret(a.Key):
			return 2
		}
		return 1
	}
	var text strings.Builder
	for _, a := range slices.SortedStableFunc(slices.Values(attributes), func(a, b Attribute) int { return rank(a) - rank(b) }) {
		switch {
		case !keyword.MatchString(a.Key):
			return "", errors.New("the name of an option in the source's URL is not an ODBC keyword; use letters, digits and _")
		case strings.ContainsRune(a.Value, 0):
			return "", fmt.Errorf("the ODBC option %s contains a NUL character, which ODBC cannot pass on; remove it", a.Key)
		case rank(a) == 0:
			a.Key = strings.ToUpper(a.Key)
		}
		text.WriteString(a.Key + "=" + quoteValue(a) + ";")
	}
	// The length is passed as a 16-bit number, and managers copy into less.
	const longest = 8000
	if text.Len() > longest {
		return "", fmt.Errorf("the ODBC connection string has over %d bytes; move options to a data source, and name it with ?dsn=", longest)
	}
	return text.String(), nil
}

// quoteValue uses braces only where they are needed, as not every driver knows
// them. Some take % and + in a bare password for escapes.
func quoteValue(a Attribute) string {
	if a.Key == "DRIVER" || strings.ContainsAny(a.Value, ";{}%+") || strings.TrimSpace(a.Value) != a.Value {
		return "{" + strings.ReplaceAll(a.Value, "}", "}}") + "}"
	}
	return a.Value
}

func isSecret(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{"pwd", "password", "secret", "token", "apikey"}, func(word string) bool { return strings.Contains(key, word) })
}

// hideSecrets also hides the pieces into which a driver may have cut a secret.
func hideSecrets(message string, attributes []Attribute) string {
	const hidden, shortestPiece = "***", 4
	for _, a := range attributes {
		if !isSecret(a.Key) || a.Value == "" {
			continue
		}
		message = strings.NewReplacer(quoteValue(a), hidden, a.Value, hidden).Replace(message)
		for _, piece := range strings.FieldsFunc(a.Value, func(r rune) bool { return strings.ContainsRune(";{}=", r) }) {
			if len(piece) >= shortestPiece {
				message = strings.ReplaceAll(message, piece, hidden)
			}
		}
	}
	return message
}
