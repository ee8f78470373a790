package connectorconfig

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// clientProperties are those of one Java client, by their names without a prefix.
type clientProperties func(name string) string

// KafkaSecurity returns, by their keys, ctcast's settings for connecting as the
// connector's producer does. Secrets are among them.
func (c *Connector) KafkaSecurity() (map[string]string, error) {
	get := func(name string) string {
		if c.worker == nil {
			return cmp.Or(c.optional("producer.override."+name), c.optional("schema.history.internal.producer."+name))
		}
		return cmp.Or(c.optional("producer.override."+name), c.filled(c.worker["producer."+name]), c.filled(c.worker[name]))
	}
	settings := map[string]string{}
	protocol := strings.ToUpper(get("security.protocol"))
	encrypted := strings.HasSuffix(protocol, "SSL")
	logsIn := strings.HasPrefix(protocol, "SASL_")
	if encrypted || logsIn {
		settings["kafka-tls"] = strconv.FormatBool(encrypted)
	}
	if encrypted {
		c.carryStores(settings, "kafka", get)
	}
	if logsIn {
		c.carrySASL(settings, get)
	}
	return settings, c.err
}

func (c *Connector) carrySASL(settings map[string]string, get clientProperties) {
	mechanism, known := kafka.MechanismNamed(get("sasl.mechanism"))
	if !known {
		c.fail("ctcast has no equivalent of its sasl.mechanism, which by default is Kerberos; " +
			"give --kafka-sasl or --kafka-tls, with the settings of another listener")
	}
	settings["kafka-sasl"] = string(mechanism)
	jaas, extensions := jaasOptions(get("sasl.jaas.config"))
	switch mechanism {
	case kafka.MSKIAM:
		c.advise("sasl.jaas.config", "credentials come from the AWS SDK's usual places; a profile or role must be set there, as with AWS_PROFILE")
	case kafka.OAuth:
		settings["kafka-oauth-extensions"] = strings.Join(extensions, ",")
		endpoint := get("sasl.oauthbearer.token.endpoint.url")
		if !strings.HasPrefix(endpoint, "http") {
			c.advise("sasl.mechanism", "give the token as --kafka-token-file, or its endpoint as --kafka-oauth-url")
			return
		}
		const client = "sasl.oauthbearer.client.credentials.client."
		settings["kafka-oauth-url"] = withoutSecrets(endpoint)
		settings["kafka-oauth-client-id"] = cmp.Or(get(client+"id"), jaas["clientId"])
		settings["kafka-oauth-client-secret"] = cmp.Or(get(client+"secret"), jaas["clientSecret"])
		settings["kafka-oauth-scope"] = cmp.Or(get("sasl.oauthbearer.scope"), jaas["scope"])
		c.adviseSecret("sasl.jaas.config", "kafka-oauth-client-secret")
	default:
		settings["kafka-user"], settings["kafka-password"] = jaas["username"], jaas["password"]
		c.adviseSecret("sasl.jaas.config", "kafka-password")
	}
}

var (
	jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(["'\\])`)
)

// jaasOptions returns a login module's options, and its SASL extensions as name=value.
func jaasOptions(entry string) (options map[string]string, extensions []string) {
	options = map[string]string{}
	for _, match := range jaasOption.FindAllStringSubmatch(entry, -1) {
		name := match[1]
		value := jaasEscape.ReplaceAllString(match[2]+match[3]+match[4], "$1")
		if extension, ok := strings.CutPrefix(name, "extension_"); ok {
			extensions = append(extensions, extension+"="+value)
		}
		options[name] = value
	}
	return options, extensions
}

// RegistrySecurity is KafkaSecurity for the converters' registry. Its user
// and password are in Connection.
func (c *Connector) RegistrySecurity() map[string]string {
	converter := c.registryConverter()
	settings := map[string]string{}
	if !converter.isAvro() {
		return settings
	}
	get := func(name string) string {
		for _, side := range []string{"key", "value"} {
			c.read[side+".converter."+name] = true
			c.read[side+".converter.schema.registry."+name] = true
		}
		return c.filled(cmp.Or(converter.from[converter.name+".schema.registry."+name], converter.from[converter.name+"."+name]))
	}
	if strings.HasPrefix(get("url"), "https") {
		c.carryStores(settings, "registry", get)
	}
	if get("basic.auth.user.info") != "" || strings.Contains(get("url"), "@") {
		c.advise(converter.name+".basic.auth.user.info", "not written; give `run` --registry-user, and --registry-password-file or its variable")
	}
	source := converter.name + ".bearer.auth.credentials.source"
	switch strings.ToUpper(get("bearer.auth.credentials.source")) {
	case "":
		return settings
	case "STATIC_TOKEN":
		settings["registry-token"] = get("bearer.auth.token")
		c.adviseSecret(source, "registry-token")
	case "OAUTHBEARER":
		settings["registry-oauth-url"] = withoutSecrets(get("bearer.auth.issuer.endpoint.url"))
		settings["registry-oauth-client-id"] = get("bearer.auth.client.id")
		settings["registry-oauth-client-secret"] = get("bearer.auth.client.secret")
		settings["registry-oauth-scope"] = get("bearer.auth.scope")
		c.adviseSecret(source, "registry-oauth-client-secret")
	default:
		c.advise(source, "not carried over; give --registry-token-file, or the --registry-oauth settings")
	}
	var headers []string
	for _, pair := range [][2]string{{"target-sr-cluster", "logical.cluster"}, {"Confluent-Identity-Pool-Id", "identity.pool.id"}} {
		if value := get("bearer.auth." + pair[1]); value != "" {
			headers = append(headers, pair[0]+"="+value)
		}
	}
	settings["registry-headers"] = strings.Join(headers, ",")
	return settings
}

// carryStores takes the stores that are PEM files, and says what to do about others.
func (c *Connector) carryStores(settings map[string]string, system string, get clientProperties) {
	for _, store := range []struct{ name, inline, key string }{
		{"ssl.truststore", ".certificates", system + "-ca"},
		{"ssl.keystore", ".certificate.chain", system + "-cert"},
	} {
		switch location := get(store.name + ".location"); {
		case location != "" && strings.EqualFold(get(store.name+".type"), "PEM"):
			settings[store.key] = location
		case location != "" || get(store.name+store.inline) != "":
			c.advise(store.name+".location", "not carried over; save the store as a PEM file, and give that as --"+store.key)
		}
	}
}

// optional is like get, but an unfilled placeholder is no error, as the user can give a setting instead.
func (c *Connector) optional(name string) string {
	c.read[name] = true
	return c.filled(c.own[name])
}

// filled returns "" for a value whose placeholders cannot be filled in.
func (c *Connector) filled(value string) string {
	if value, complete := expand(value, c.environ); complete {
		return value
	}
	return ""
}

func (c *Connector) advise(property, effect string) {
	c.advice = append(c.advice, Finding{Property: property, Effect: effect})
}

func (c *Connector) adviseSecret(property, key string) {
	c.advise(property, "its secret is not written; give `run` --"+key+"-file, or CTCAST_"+strings.ToUpper(strings.ReplaceAll(key, "-", "_")))
}
