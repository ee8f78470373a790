package config

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/client/credential"
	"github.com/ctcast/ctcast/internal/client/kafka"
)

const noMechanism = "none"

func (s *Settings) securitySettings() []setting {
	k, r := &s.Kafka, &s.RegistryLogin
	mechanisms := []option[kafka.Mechanism]{{noMechanism, ""}}
	for _, m := range []kafka.Mechanism{kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512, kafka.OAuth, kafka.MSKIAM} {
		mechanisms = append(mechanisms, option[kafka.Mechanism]{string(m), m})
	}
	return slices.Concat(
		[]setting{{Common, "kafka-tls", optionalToggle(&k.Encrypt), "encrypt connections to Kafka; to log in unencrypted, write --kafka-tls=false (default: on with any other TLS setting, or msk-iam)"}},
		tlsSettings(Common, "kafka", &k.TLS),
		[]setting{
			{Common, "kafka-sasl", renamed{choice(&k.SASL, mechanisms), "mechanism"}, "how to log in to Kafka: plain, scram-sha-256, scram-sha-512, oauth or msk-iam"},
			{Common, "kafka-user", text(&k.User, "name"), "user name with which to log in to Kafka, if --kafka-sasl is plain or scram"},
			{Common, "kafka-password", rotating(&k.Password), "password of --kafka-user"},
		},
		bearerSettings("kafka", &k.Bearer),
		[]setting{{Common, "kafka-oauth-extensions", &list{target: &k.Extensions, kind: "pairs"}, "SASL extensions to send to Kafka with an OAuth token, as logicalCluster=lkc-1,identityPoolId=pool-1"}},

		tlsSettings(Common, "registry", &r.TLS),
		[]setting{
			{Common, "registry-user", text(&r.User, "name"), "user name for basic authentication at the registry; replaces one in --registry"},
			{Common, "registry-password", rotating(&r.Password), "password of --registry-user"},
		},
		bearerSettings("registry", &r.Bearer),
		[]setting{{Common, "registry-headers", &list{target: &r.Headers, kind: "pairs"}, "HTTP headers to send with each request to the registry, as target-sr-cluster=lsrc-1"}},
	)
}

// serverName names a system, given the prefix of its flags.
func serverName(system string) string {
	return map[string]string{"kafka": "Kafka", "registry": "the registry", "connect": "Kafka Connect"}[system]
}

func tlsSettings(group Group, system string, t *credential.TLS) []setting {
	server := serverName(system)
	return []setting{
		{group, system + "-ca", text(&t.CA, "file"), "certificate authorities to trust for " + server + ", in PEM or DER (default: the system's)"},
		{group, system + "-server-name", text(&t.ServerName, "name"), "name to expect in the certificate of " + server + " (default: the host)"},
		{group, system + "-cert", text(&t.Cert, "file"), "client certificate for mutual TLS with " + server + ", in PEM"},
		{group, system + "-key", text(&t.Key, "file"), "private key of --" + system + "-cert, unless the certificate's file has the key too"},
	}
}

func bearerSettings(system string, b *credential.Bearer) []setting {
	o, server := &b.OAuth, serverName(system)
	return []setting{
		{Common, system + "-token", rotating(&b.Token), "OAuth access token for " + server + ", if another program obtains it"},
		{Common, system + "-oauth-url", text(&o.URL, "url"), "OAuth endpoint from which to get tokens for " + server + ", with client credentials"},
		{Common, system + "-oauth-client-id", text(&o.ClientID, "name"), "client id for --" + system + "-oauth-url"},
		{Common, system + "-oauth-client-secret", rotating(&o.ClientSecret), "client secret for --" + system + "-oauth-url"},
		{Common, system + "-oauth-scope", text(&o.Scope, "names"), "scopes to ask --" + system + "-oauth-url for, separated by spaces"},
		{Common, system + "-oauth-audience", text(&o.Audience, "name"), "audience to ask --" + system + "-oauth-url for"},
		{Common, system + "-oauth-ca", text(&o.CA, "file"), "certificate authorities to trust for --" + system + "-oauth-url (default: the system's)"},
	}
}

// optionalToggle tells a switch that was turned off from one that was left alone.
func optionalToggle(target **bool) pflag.Value {
	parse := func(text string) (*bool, error) {
		on := new(bool)
		return on, toggle(on).Set(text)
	}
	return &scalar[*bool]{target, toggleKind, parse, func(on *bool) string { return strconv.FormatBool(on != nil && *on) }}
}

// renamed gives a flag a short type name in place of its choices.
type renamed struct {
	pflag.Value
	kind string
}

func (r renamed) Type() string { return r.kind }

func (s setting) isSecurity() bool {
	return strings.HasPrefix(s.key, "kafka-") || strings.HasPrefix(s.key, "registry-")
}

// written is a security setting's value as a file may have it, which for a secret is "".
func (s setting) written() string {
	switch value := s.value.(type) {
	case passwordFile:
		return *value.path
	case *scalar[*bool]:
		if *value.target == nil {
			return ""
		}
	case renamed:
		return strings.TrimPrefix(value.String(), noMechanism)
	}
	return s.value.String()
}

// Security yields the settings for logging in to Kafka and the registry that
// have a value, by their keys. Of a secret it yields only the file.
func (s *Settings) Security() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, setting := range s.table {
			if setting.isSecurity() && setting.written() != "" && !yield(setting.key, setting.written()) {
				return
			}
		}
	}
}

// CompleteSecurity applies the given values, by their keys, to the settings that the user has left unset.
func (s *Settings) CompleteSecurity(values map[string]string) error {
	for _, setting := range s.table {
		p, isSecret := setting.value.(*password)
		userGaveIt := setting.written() != "" || isSecret && *p.target != ""
		if values[setting.key] == "" || userGaveIt {
			continue
		}
		if err := setting.value.Set(values[setting.key]); err != nil {
			return fmt.Errorf("%s: %w", setting.key, err)
		}
	}
	return nil
}
