package connectorconfig

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
)

// Connection says how to reach the systems. Source and Registry may hold
// passwords, which Translation.YAML leaves out.
type Connection struct {
	Source, Password string
	// OtherLogin says that the user has chosen another login than the connector's.
	OtherLogin bool
	Brokers    []string
	Registry   string
}

// Connection completes what the user gave from the connector's properties.
func (c *Connector) Connection(given Connection) (Connection, error) {
	for _, name := range []string{"hostname", "port", "instance", "user", "password"} {
		c.read["database."+name] = true
	}
	if given.Source == "" {
		given.Source = c.sourceURL()
	}
	if given.Password == "" && mssqlclient.LacksPassword(given.Source) && !given.OtherLogin {
		var complete bool
		given.Password, complete = expand(c.own["database.password"], c.environ)
		if !complete {
			c.fail("database.password has a placeholder that cannot be filled in here; set CTCAST_SOURCE_PASSWORD")
		}
	}
	if len(given.Brokers) == 0 {
		given.Brokers = c.brokers()
	}
	if given.Registry == "" && c.registryConverter().isAvro() {
		given.Registry = c.registryURL()
	}
	return given, c.err
}

func (c *Connector) sourceURL() string {
	source := url.URL{Scheme: "sqlserver", Host: c.get("database.hostname"), Path: c.get("database.instance")}
	if source.Host == "" {
		c.fail("it has no database.hostname; give the database with --source")
	}
	if host, instance, named := strings.Cut(source.Host, `\`); named {
		source.Host, source.Path = host, instance
	}
	if port := c.get("database.port"); port != "" || source.Path == "" {
		source.Host = net.JoinHostPort(source.Host, cmp.Or(port, "1433"))
		source.Path = ""
	}
	if user := c.get("database.user"); user != "" {
		source.User = url.User(user)
	}
	query := url.Values{"database": {c.Database}}
	for _, name := range c.under("d") { // database.* and driver.*
		prefix, option, _ := strings.Cut(strings.ToLower(name), ".")
		if ours, known := driverOptions()[option]; known && (prefix == "driver" || prefix == "database") {
			query.Set(ours, c.get(name))
		}
	}
	// The JDBC driver takes an identity's id from these before the user.
	if id := cmp.Or(query.Get("msiClientId"), query.Get("AADSecurePrincipalId")); id != "" {
		source.User = url.User(id)
	}
	query.Del("msiClientId")
	query.Del("AADSecurePrincipalId")
	// Without encryption the JDBC driver protects only the login, and checks no certificate.
	if strings.EqualFold(query.Get("encrypt"), "false") {
		query.Set("TrustServerCertificate", "true")
	}
	if strings.EqualFold(query.Get("TrustServerCertificate"), "true") {
		query.Del("hostNameInCertificate")
	}
	source.RawQuery = query.Encode()
	return source.String()
}

// driverOptions maps the JDBC driver's options to those of --source.
func driverOptions() map[string]string {
	return map[string]string{
		"encrypt": "encrypt", "trustservercertificate": "TrustServerCertificate", "hostnameincertificate": "hostNameInCertificate",
		"applicationintent": "ApplicationIntent", "multisubnetfailover": "MultiSubnetFailover", "failoverpartner": "FailoverPartner",
		"servercertificate": "ServerCertificate", "logintimeout": "ConnectTimeout",
		"authentication": "authentication", "msiclientid": "msiClientId", "aadsecureprincipalid": "AADSecurePrincipalId",
		"integratedsecurity": "IntegratedSecurity", "authenticationscheme": "authenticationScheme", "domain": "domain",
		"serverspn": "ServerSPN", "realm": "krb5-realm",
	}
}

func (c *Connector) brokers() []string {
	const history = "schema.history.internal.kafka.bootstrap.servers"
	list := cmp.Or(c.get("producer.override.bootstrap.servers"), c.fill("bootstrap.servers", c.worker["bootstrap.servers"]))
	if list == "" {
		list = c.get(history)
	}
	brokers := splitList(list)
	if len(brokers) == 0 {
		c.fail("it names no Kafka brokers; add --brokers, or --worker with the worker's properties")
	}
	for i, broker := range brokers {
		if _, address, hasProtocol := strings.Cut(broker, "://"); hasProtocol {
			brokers[i] = address
		}
	}
	return brokers
}

func (c *Connector) registryURL() string {
	converter := c.registryConverter()
	first, _, _ := strings.Cut(converter.get("schema.registry.url"), ",")
	registry, err := url.Parse(strings.TrimSpace(first))
	if err != nil || registry.Host == "" {
		c.fail("%s.schema.registry.url is missing or not a URL; add --registry", converter.name)
		return ""
	}
	login := cmp.Or(converter.get("basic.auth.user.info"), converter.get("schema.registry.basic.auth.user.info"))
	if user, password, has := strings.Cut(login, ":"); has {
		registry.User = url.UserPassword(user, password)
	}
	return registry.String()
}

func isSecretOption(option string) bool {
	name := strings.ToLower(option)
	contains := func(word string) bool { return strings.Contains(name, word) }
	return name == "pwd" || slices.ContainsFunc([]string{"password", "secret", "token"}, contains)
}

// withoutSecrets returns a URL without its credentials, or "" if it cannot be parsed.
func withoutSecrets(rawURL string) string {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" {
		return ""
	}
	parsed.User = nil
	query := parsed.Query()
	for option := range query {
		if isSecretOption(option) {
			query.Del(option)
		}
	}
	parsed.RawQuery = query.Encode()
	return parsed.String()
}
