package connectorconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const connectorClass = "SqlServerConnector"

// Connector is the configuration of one connector for one database.
type Connector struct {
	// Name, Prefix and Database identify its offset.
	Name, Prefix, Database string
	// Release is "" from Debezium 2.0 on. Before that it is the newest that the properties allow.
	Release string
	// omitsDatabase says that neither its topics nor its offset name the database.
	omitsDatabase bool

	// databases are all those of the connector, which may have several.
	databases   []string
	own, worker Properties
	environ     []string
	// names is what allNames returns for the database. Translate sets it.
	names string
	// read has the properties that have been translated, and so need no Finding.
	read map[string]bool
	// advice has the findings about connection settings that could not be carried over.
	advice []Finding
	// offline says that there is no database to ask.
	offline bool
	// err has a line for each reason why the connector cannot be imported.
	err error
}

// NewConnector takes a connector's properties, its worker's, which may be nil,
// and the environment from which placeholders are filled in.
func NewConnector(own, worker Properties, environ []string) (*Connector, error) {
	c := &Connector{own: own, worker: worker, environ: environ, read: map[string]bool{}}
	c.adoptLegacy()
	class := c.get("connector.class")
	c.Name, c.Prefix = c.get("name"), c.get("topic.prefix")
	databases := splitList(c.get("database.names"))
	switch {
	case c.err != nil:
		return nil, c.err
	case class == "":
		return nil, errors.New("it has no connector.class; give the connector's configuration as JSON, as GET /connectors/NAME returns it, or as a properties file")
	case strings.ContainsAny(class, `"'`):
		return nil, errors.New("its connector.class is in quotes, which in a properties file are part of the value; remove them from every value")
	case !strings.HasSuffix(class, connectorClass):
		return nil, errors.New("its connector.class is not io.debezium.connector.sqlserver.SqlServerConnector, the only one that ctcast replaces")
	case c.Prefix == "" || len(databases) == 0:
		return nil, errors.New("it lacks topic.prefix or database.names, or before Debezium 2.0 database.server.name or database.dbname; add them with --set")
	case len(databases) > 1:
		return nil, errors.New("database.names lists several databases, and a pipeline reads one; import each with --set database.names=NAME, and its own --name and --output")
	case c.Name == "":
		return nil, errors.New("it has no name, under which Kafka Connect keeps its offset; add --set name=NAME")
	}
	c.Database = databases[0]
	return c, nil
}

// get returns a property with its placeholders filled in, or "".
func (c *Connector) get(name string) string {
	c.read[name] = true
	return c.fill(name, c.own[name])
}

func (c *Connector) fill(name, value string) string {
	value, complete := expand(value, c.environ)
	if !complete {
		c.fail("%s has a placeholder that cannot be filled in here; set its variable, or give the value with --set %[1]s=VALUE", shownName(name))
	}
	return value
}

// flag returns a property that is true or false.
func (c *Connector) flag(name string, byDefault bool) bool {
	return c.parseFlag(name, c.get(name), byDefault)
}

func (c *Connector) parseFlag(name, value string, byDefault bool) bool {
	value = strings.ToLower(value)
	if value != "" && value != "true" && value != "false" {
		c.fail("%s is neither true nor false; correct it", shownName(name))
	}
	return value == "true" || value == "" && byDefault
}

// choice returns a property in lower case. The first of valid is its default.
func (c *Connector) choice(name string, valid ...string) string {
	value := cmp.Or(strings.ToLower(c.get(name)), valid[0])
	if !slices.Contains(valid, value) {
		c.fail("ctcast has no equivalent of the value of %s; it knows %s", shownName(name), strings.Join(valid, ", "))
		return valid[0]
	}
	return value
}

// under returns, sorted, the names of the properties that start with a prefix.
func (c *Connector) under(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.own)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// firstUnder returns the name of a property that starts with the earliest of some prefixes.
func (c *Connector) firstUnder(prefixes ...string) string {
	for _, prefix := range prefixes {
		if names := c.under(prefix); len(names) > 0 {
			return names[0]
		}
	}
	return ""
}

func (c *Connector) fail(format string, args ...any) {
	fault := fmt.Errorf(format, args...)
	if c.err == nil || !strings.Contains(c.err.Error(), fault.Error()) {
		c.err = errors.Join(c.err, fault)
	}
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

var plausibleName = regexp.MustCompile(`^([a-z]+(\.[\w-]+)+|converters|predicates|transforms)$`)

// shownName returns a property's name as messages may show it. It hides the salt in a
// mask's name, and any name that looks wrong, since that may be the rest of a password.
func shownName(name string) string {
	name, _, _ = strings.Cut(name, ".with.salt.")
	if plausibleName.MatchString(name) {
		return name
	}
	return "(an unknown name)"
}
