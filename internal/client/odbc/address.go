package odbc

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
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
	// Quoting and Install are those of Config.
	Quoting Quoting
	Install string
	// OwnDataSources says that the driver keeps data sources in files of its own,
	// of which the driver manager knows nothing.
	OwnDataSources bool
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
	unreadable := err != nil || parsed.Opaque != "" || strings.Contains(raw, "#") || strings.Contains(parsed.Path, "@")
	if unreadable {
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
	cfg := Config{Attributes: attributes, Quoting: vendor.Quoting, Install: vendor.Install}
	if vendor.OwnDataSources && attribute(attributes, "DRIVER") == "" {
		cfg.DataSourceDriver = vendor.Driver
	}
	return cfg, nil
}

func attribute(attributes []Attribute, key string) string {
	for _, a := range attributes {
		if strings.EqualFold(a.Key, key) {
			return a.Value
		}
	}
	return ""
}
