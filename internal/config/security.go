package config

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/credential"
	"github.com/ctcast/ctcast/internal/kafka"
)

const noMechanism = "none"

func (s *Settings) securitySettings() []setting {
	k, r := &s.Kafka, &s.RegistryLogin
	mechanisms := []option[kafka.Mechanism]{{noMechanism, ""}}
	for _, m := range []kafka.Mechanism{kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512, kafka.OAuth, kafka.MSKIAM} {
		mechanisms = append(mechanisms, option[kafka.Mechanism]{string(m), m})
	}
	return slices.Concat(
		[]setting{{Common, "kafka-tls", optionalToggle(&k.Encrypt), "encrypt connections to Kafka (default: if a certificate is given)"}},
		tlsSettings("kafka", &k.TLS),
		[]setting{
			{Common, "kafka-sasl", renamed{choice(&k.SASL, mechanisms), "mechanism"}, "plain, scram-sha-256, scram-sha-512, oauth or msk-iam"},
			{Common, "kafka-user", text(&k.User, "name"), "the user, for plain and scram"},
			{Common, "kafka-password", rotating(&k.Password), "its password"},
		},
		bearerSettings("kafka", &k.Bearer),
		[]setting{{Common, "kafka-oauth-extensions", &list{target: &k.Extensions, kind: "pairs"}, "sent with the token, as logicalCluster=lkc-1,identityPoolId=pool-1"}},

		tlsSettings("registry", &r.TLS),
		[]setting{
			{Common, "registry-user", text(&r.User, "name"), "the user, for basic authentication"},
			{Common, "registry-password", rotating(&r.Password), "its password"},
		},
		bearerSettings("registry", &r.Bearer),
		[]setting{{Common, "registry-headers", &list{target: &r.Headers, kind: "pairs"}, "sent with each request, as target-sr-cluster=lsrc-1"}},
	)
}

func tlsSettings(system string, t *credential.TLS) []setting {
	return []setting{
		{Common, system + "-ca", text(&t.CA, "file"), "the authorities to trust (default: this machine's)"},
		{Common, system + "-server-name", text(&t.ServerName, "name"), "the name in the server's certificate (default: its host)"},
		{Common, system + "-cert", text(&t.Cert, "file"), "a client certificate, in PEM"},
		{Common, system + "-key", text(&t.Key, "file"), "its private key, unless that is in the same file"},
	}
}

func bearerSettings(system string, b *credential.Bearer) []setting {
	o := &b.OAuth
	return []setting{
		{Common, system + "-token", rotating(&b.Token), "a ready access token"},
		{Common, system + "-oauth-url", text(&o.URL, "url"), "a token endpoint that takes client credentials"},
		{Common, system + "-oauth-client-id", text(&o.ClientID, "name"), "the client's id there"},
		{Common, system + "-oauth-client-secret", rotating(&o.ClientSecret), "its secret"},
		{Common, system + "-oauth-scope", text(&o.Scope, "names"), "the scopes to ask for, with spaces between them"},
		{Common, system + "-oauth-audience", text(&o.Audience, "name"), "the audience to ask for"},
		{Common, system + "-oauth-ca", text(&o.CA, "file"), "the endpoint's authorities (default: this machine's)"},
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

// renamed has a short kind, as the longest decides the width of all help.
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

// CompleteSecurity takes those of some values, by their keys, for which the user gave none.
func (s *Settings) CompleteSecurity(values map[string]string) error {
	for _, setting := range s.table {
		p, isSecret := setting.value.(*password)
		if values[setting.key] == "" || setting.written() != "" || isSecret && *p.target != "" {
			continue
		}
		if err := setting.value.Set(values[setting.key]); err != nil {
			return fmt.Errorf("%s: %w", setting.key, err)
		}
	}
	return nil
}
