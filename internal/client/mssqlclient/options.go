package mssqlclient

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/spelling"
)

// The options that have an effect, as messages spell them.
const (
	optServer       = "server"
	optPort         = "port"
	optInstance     = "instanceName"
	optPartner      = "FailoverPartner"
	optPartnerPort  = "FailoverPort"
	optDatabase     = "database"
	optIntent       = "ApplicationIntent"
	optMultiSubnet  = "MultiSubnetFailover"
	optLoginTimeout = "ConnectTimeout"
	optPacketSize   = "PacketSize"
	optApplication  = "ApplicationName"
	optWorkstation  = "WorkstationID"

	optEncrypt    = "encrypt"
	optTrust      = "TrustServerCertificate"
	optCA         = "certificate"
	optPinned     = "ServerCertificate"
	optServerName = "hostNameInCertificate"
	optTLSMin     = "tlsmin"

	optUser           = "user"
	optPassword       = "password"
	optAuth           = "authentication"
	optIntegrated     = "IntegratedSecurity"
	optScheme         = "authenticationScheme"
	optDomain         = "domain"
	optSPN            = "ServerSPN"
	optChannelBinding = "EPAEnabled"
	optClientCert     = "clientCertPath"
	optTokenFile      = "tokenFilePath"
	optKeytab         = "krb5-keytabfile"
	optTicketCache    = "krb5-credcachefile"
	optKrb5Config     = "krb5-configfile"
	optRealm          = "krb5-realm"
	optFindKDC        = "krb5-dnslookupkdc"
)

// synonyms has the other names that drivers have for each option. Letter case,
// spaces, hyphens and underscores never matter.
var synonyms = map[string][]string{
	optServer:       {"Data Source", "Address", "Addr", "Network Address", "serverName"},
	optPort:         {"portNumber"},
	optInstance:     nil,
	optPartner:      nil,
	optPartnerPort:  nil,
	optDatabase:     {"Initial Catalog", "databaseName"},
	optIntent:       nil,
	optMultiSubnet:  nil,
	optLoginTimeout: {"Connection Timeout", "Timeout", "loginTimeout", "dial timeout"},
	optPacketSize:   nil,
	optApplication:  {"App", "app name"},
	optWorkstation:  {"WSID"},

	optEncrypt:    {"Use Encryption for Data"},
	optTrust:      nil,
	optCA:         nil,
	optPinned:     nil,
	optServerName: nil,
	optTLSMin:     nil,

	optUser:           {"User ID", "UID", "userName", "msiClientId", "AADSecurePrincipalId"},
	optPassword:       {"PWD", "AADSecurePrincipalSecret"},
	optAuth:           {"fedauth"},
	optIntegrated:     {"Trusted_Connection"},
	optScheme:         {"authenticator"},
	optDomain:         nil,
	optSPN:            nil,
	optChannelBinding: nil,
	optClientCert:     {"clientCertificate"},
	optTokenFile:      nil,
	optKeytab:         nil,
	optTicketCache:    nil,
	optKrb5Config:     nil,
	optRealm:          {"realm"},
	optFindKDC:        nil,
}

// harmless options tune another driver's pool, retries or API. They change
// neither security nor values, so they are skipped.
var harmless = []string{
	"Pooling", "Min Pool Size", "Max Pool Size", "Connection Lifetime", "Load Balance Timeout", "Pool Blocking Period", "Connection Reset",
	"MultipleActiveResultSets", "MARS_Connection", "Persist Security Info", "Enlist", "Transaction Binding", "Asynchronous Processing",
	"ConnectRetryCount", "ConnectRetryInterval", "disableRetry", "Command Timeout", "queryTimeout", "cancelQueryTimeout", "socketTimeout",
	"lockTimeout", "KeepAlive", "KeepAliveInterval", "TransparentNetworkIPResolution", "IPAddressPreference", "Type System Version",
	"Language", "Current Language", "Description", "TDS_Version", "selectMethod", "responseBuffering", "sendStringParametersAsUnicode",
	"sendTimeAsDatetime", "lastUpdateCount", "xopenStates", "disableStatementPooling", "statementPoolingCacheSize",
	"useBulkCopyForBatchInsert", "noTraceID",
}

// refusal is an option that ctcast cannot honour. It is accepted only with one of the
// values that turn it off.
type refusal struct {
	names, offValues []string
	reason           string
}

var refusals = []refusal{
	{[]string{"Column Encryption Setting", "ColumnEncryption"}, []string{"disabled", "false"},
		"ctcast does not decrypt Always Encrypted columns; remove it, and leave those columns out"},
	{[]string{"Attestation Protocol", "Enclave Attestation Url", "keyStoreAuthentication", "keyStoreLocation", "keyStoreSecret"}, []string{"none", "NotSpecified"},
		"ctcast does not decrypt Always Encrypted columns; remove it"},
	{[]string{"trustStore", "trustStorePassword", "trustStoreType", "trustManagerClass"}, nil,
		"ctcast reads no Java key store; export the CA with keytool -exportcert -rfc, and name that file with " + optCA + "=FILE"},
	{[]string{"sslProtocol"}, []string{"tls", "tlsv1.2"}, "set the lowest TLS version with " + optTLSMin + " instead"},
	{[]string{"fips"}, []string{"false"}, "set GODEBUG=fips140=on instead"},
	{[]string{"accessToken"}, nil, "a token expires; keep it in a file, and name that with " + optTokenFile},
	{[]string{"change password", "newPassword"}, nil, "ctcast does not change passwords; remove it"},
	{[]string{"AttachDbFilename", "Extended Properties", "Initial File Name", "User Instance", "Context Connection", "Replication"}, []string{"false", "no"},
		"ctcast opens an ordinary session in an attached database; remove it"},
	{[]string{"DSN", "FileDSN"}, nil, "ctcast does not read ODBC data sources for SQL Server; write out its server, database and options"},
	{[]string{"protocol", "Network Library", "Network", "Net", "pipe"}, []string{"tcp", "dbmssocn"}, "ctcast connects over TCP only; remove it"},
	{[]string{"guid conversion", "timezone", "AutoTranslate", "Regional"}, []string{"false", "no", "utc"},
		"it would change values, which ctcast keeps as they are stored; remove it"},
	{[]string{"log"}, []string{"0"}, "it would write row values to the log; remove it"},
}

// options holds a connection string's options under their canonical names. An empty
// value means that the option is not set.
type options map[string]string

// parse reads a connection string in any of its forms. Its errors are written to follow
// the string's name, as in "--source gives port twice". They never quote the string.
func parse(text string) (options, error) {
	head, written, err := split(text)
	if err != nil {
		return nil, err
	}
	o := options{}
	for i, p := range append(head, written...) {
		name, known := canonicalName(p.name)
		switch {
		case !known:
			if err := checkForeign(p, i+1-len(head)); err != nil {
				return nil, err
			}
		case p.value == "":
		case o[name] != "" && o[name] != p.value:
			// Drivers disagree on whether the first or the last counts.
			return nil, fmt.Errorf("gives %s twice, with different values; remove one", name)
		default:
			o[name] = p.value
		}
	}
	return o, nil
}

func isAmong(written string, names ...string) bool {
	written = spelling.Fold(written)
	return slices.ContainsFunc(names, func(name string) bool { return spelling.Fold(name) == written })
}

func canonicalName(written string) (name string, known bool) {
	for name, others := range synonyms {
		if isAmong(written, name) || isAmong(written, others...) {
			return name, true
		}
	}
	return "", false
}

// checkForeign takes an option that ctcast does not implement, and fails unless it is
// safe to skip.
func checkForeign(p pair, position int) error {
	if isAmong(p.name, harmless...) || isAmong(p.name, "Driver", "Provider") && sqlServerNames.MatchString(p.value) {
		return nil
	}
	if isAmong(p.name, "Driver", "Provider") {
		return fmt.Errorf("names another database's driver in option %d; remove it if the server is SQL Server", position)
	}
	for _, r := range refusals {
		at := slices.IndexFunc(r.names, func(name string) bool { return isAmong(p.name, name) })
		switch {
		case at < 0:
		case p.value == "" || isAmong(p.value, r.offValues...):
			return nil
		default:
			return fmt.Errorf("has the option %s, which is not supported: %s", r.names[at], r.reason)
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(synonyms)) {
		names = append(append(names, name), synonyms[name]...)
	}
	nearest, _ := spelling.Nearest(p.name, append(names, harmless...))
	return fmt.Errorf("has an unknown name in option %d; the nearest is %q. If it is the rest of a password, quote or percent-encode that", position, nearest)
}

// choose returns what an option's value stands for, or T's zero value if the option is
// not set. The error lists the usual values.
func choose[T any](o options, name string, meanings map[string]T, usual ...string) (meaning T, err error) {
	if o[name] == "" {
		return meaning, nil
	}
	for value, meaning := range meanings {
		if isAmong(o[name], value) {
			return meaning, nil
		}
	}
	nearest, _ := spelling.Nearest(o[name], slices.Sorted(maps.Keys(meanings)))
	return meaning, fmt.Errorf("has an unknown value for %s; the nearest is %q, and the choices are %s", name, nearest, strings.Join(usual, ", "))
}

func (o options) toggle(name string) (bool, error) {
	meanings := map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}
	if name == optIntegrated {
		meanings["SSPI"] = true
	}
	return choose(o, name, meanings, "true", "false")
}

func (o options) number(name string, least, most uint16) (uint16, error) {
	if o[name] == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(o[name], 10, 16)
	if err != nil || uint16(n) < least || uint16(n) > most {
		return 0, fmt.Errorf("needs a number from %d to %d for %s", least, most, name)
	}
	return uint16(n), nil
}

// endpoint joins a server's option with those that may hold its port and instance.
func (o options) endpoint(server, port, instance string) (endpoint, error) {
	e, err := parseEndpoint(o[server])
	if err != nil {
		return e, fmt.Errorf("has a bad %s: it %w", server, err)
	}
	number, err := o.number(port, 1, 65535)
	switch name := o[instance]; {
	case err != nil:
		return e, err
	case number != 0 && e.port != 0 && number != e.port, name != "" && e.instance != "" && !strings.EqualFold(name, e.instance):
		return e, fmt.Errorf("gives the %s two ports or instances; remove one", server)
	case name != "" && !instanceName.MatchString(name):
		return e, fmt.Errorf("has a bad %s: it %w", server, errEndpoint)
	case name != "":
		e.instance = name
	}
	e.port = max(e.port, number)
	return e, nil
}

// LacksPassword reports whether a connection string holds no password, and
// names no other way to log in.
func LacksPassword(text string) bool {
	o, _ := parse(text) // an invalid one has no options
	method, _ := new(Client).chooseMethod(o)
	return o[optPassword]+o[optKeytab]+o[optTicketCache]+o[optClientCert] == "" && slices.Contains(passwordMethods, method)
}

// WithoutPassword returns a connection string as a URL that may be written
// down, or "" if it is not valid.
func WithoutPassword(text string) string {
	o, _ := parse(text) // an invalid one has no server
	server, err := o.endpoint(optServer, optPort, optInstance)
	if err != nil || o[optDatabase] == "" {
		return ""
	}
	u := url.URL{Scheme: "sqlserver", Host: endpoint{host: server.host, port: server.port}.String(), Path: server.instance}
	if o[optUser] != "" {
		u.User = url.User(o[optUser])
	}
	query := url.Values{}
	for name, value := range o {
		if !slices.Contains([]string{optServer, optPort, optInstance, optUser, optPassword}, name) {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}
