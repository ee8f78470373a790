package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/integration/peer/child"
	"github.com/ctcast/ctcast/integration/peer/pki"
)

// PlainUser and PlainPassword are the one login that PLAIN knows. Those of SCRAM
// are made through the admin API.
const (
	PlainUser     = "plain"
	PlainPassword = "hunter2 é#$%'=,;"
)

// Secured is a broker on which nobody has a right without an ACL, except at
// Addr, where everyone may do everything.
type Secured struct {
	*Broker
	// Authority has signed the broker's certificate, and is trusted for clients'.
	Authority pki.Identity
	// MutualTLS wants a client certificate, whose subject is the principal.
	MutualTLS string
	// SASL has TLS, and takes PLAIN, both SCRAMs and unsigned OAuth tokens. A
	// session ends when its token expires.
	SASL string
	// BareSASL has no TLS, and takes only SCRAM-SHA-256.
	BareSASL string
}

// StartSecured is Start for a Secured broker.
func StartSecured(ctx context.Context, classpath string) (*Secured, error) {
	addrs, err := child.FreeAddrs(5)
	if err != nil {
		return nil, err
	}
	s := &Secured{
		Broker:    &Broker{addr: addrs[0], classpath: classpath, heap: "512m"},
		Authority: pki.NewAuthority(), MutualTLS: addrs[1], SASL: addrs[2], BareSASL: addrs[3],
	}
	identity := s.Authority.Issue("broker")
	listeners := fmt.Sprintf("PLAINTEXT://%s,SSL://%s,SASL_SSL://%s,SASL_PLAINTEXT://%s", s.addr, s.MutualTLS, s.SASL, s.BareSASL)
	const (
		modules    = "org.apache.kafka.common.security."
		scramLogin = modules + "scram.ScramLoginModule required;"
		encrypted  = "listener.name.sasl_ssl."
		bare       = "listener.name.sasl_plaintext."
	)
	err = s.start(ctx, map[string]string{
		"listeners":                      listeners + ",CONTROLLER://" + addrs[4],
		"advertised.listeners":           listeners,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.quorum.voters":       "1@" + addrs[4],

		"authorizer.class.name":     "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":               "User:ANONYMOUS",
		"connections.max.reauth.ms": "3600000",

		"ssl.keystore.type":              "PEM",
		"ssl.keystore.key":               identity.Key,
		"ssl.keystore.certificate.chain": identity.Cert,
		"ssl.truststore.type":            "PEM",
		"ssl.truststore.certificates":    s.Authority.Cert,
		"ssl.client.auth":                "required",

		encrypted + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		encrypted + "plain.sasl.jaas.config":         fmt.Sprintf("%splain.PlainLoginModule required user_%s=%+q;", modules, PlainUser, PlainPassword),
		encrypted + "scram-sha-256.sasl.jaas.config": scramLogin,
		encrypted + "scram-sha-512.sasl.jaas.config": scramLogin,
		encrypted + "oauthbearer.sasl.jaas.config":   modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		bare + "sasl.enabled.mechanisms":             "SCRAM-SHA-256",
		bare + "scram-sha-256.sasl.jaas.config":      scramLogin,
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}
