package connectorconfig

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/cli/config"
)

func TestSecurityIsCarriedOverAndItsSecretsAreNotWritten(t *testing.T) {
	const producer, registry = "producer.override.", "value.converter."
	for _, c := range []struct {
		own            Properties
		written        map[string]string
		secret, advice string
	}{
		{Properties{}, map[string]string{}, "", ""},
		{Properties{
			producer + "security.protocol": "sasl_ssl", producer + "sasl.mechanism": "SCRAM-SHA-512",
			producer + "sasl.jaas.config":    `a.ScramLoginModule required username='cdc' password = "` + secret + ` \"x=y; \\";`,
			producer + "ssl.truststore.type": "PEM", producer + "ssl.truststore.location": "/ca.pem", producer + "ssl.keystore.location": "/client.jks",
		}, map[string]string{"kafka-tls": "true", "kafka-ca": "/ca.pem", "kafka-sasl": "scram-sha-512", "kafka-user": "cdc"},
			secret + ` "x=y; \`, "give that as --kafka-cert"},
		{Properties{
			producer + "security.protocol": "SASL_PLAINTEXT", producer + "sasl.mechanism": "OAUTHBEARER",
			producer + "sasl.oauthbearer.token.endpoint.url": "https://localhost/token",
			producer + "sasl.jaas.config":                    `a.Module required clientId="c" clientSecret="` + secret + `" scope="s" extension_logicalCluster="lkc-1";`,
		}, map[string]string{
			"kafka-tls": "false", "kafka-sasl": "oauth", "kafka-oauth-url": "https://localhost/token",
			"kafka-oauth-client-id": "c", "kafka-oauth-scope": "s", "kafka-oauth-extensions": "logicalCluster=lkc-1",
		}, secret, "CTCAST_KAFKA_OAUTH_CLIENT_SECRET"},
		{Properties{
			"value.converter": avroConverter, registry + "schema.registry.url": "https://localhost",
			registry + "schema.registry.ssl.truststore.type": "PEM", registry + "schema.registry.ssl.truststore.location": "/ca.pem",
			registry + "bearer.auth.credentials.source": "STATIC_TOKEN", registry + "bearer.auth.token": secret, registry + "bearer.auth.logical.cluster": "lsrc-1",
		}, map[string]string{"registry-ca": "/ca.pem", "registry-headers": "target-sr-cluster=lsrc-1"}, secret, "--registry-token-file"},
	} {
		connector, err := shopConnector(c.own)
		if err != nil {
			t.Fatal(err)
		}
		security, err := connector.KafkaSecurity()
		maps.Copy(security, connector.RegistrySecurity())
		s := config.New()
		if err := errors.Join(err, s.CompleteSecurity(security)); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, maps.Collect(s.Security()), c.written)
		wantEqual(t, s.Kafka.Password.Text+s.Kafka.Bearer.OAuth.ClientSecret.Text+s.RegistryLogin.Bearer.Token.Text, c.secret)
		if advice := fmt.Sprint(connector.advice); !strings.Contains(advice, c.advice) || strings.Contains(advice, secret) {
			t.Errorf("got %s, want %q", advice, c.advice)
		}
	}
}

func TestKerberosForKafkaIsRefusedWithWhatToSet(t *testing.T) {
	connector, err := shopConnector(Properties{"producer.override.security.protocol": "SASL_SSL"})
	if err == nil {
		_, err = connector.KafkaSecurity()
	}
	if err == nil || !strings.Contains(err.Error(), "give --kafka-sasl") {
		t.Error(err)
	}
}

func FuzzJAASValuesComeBack(f *testing.F) {
	f.Add(`a "b" c='d'; \`)
	f.Fuzz(func(t *testing.T, value string) {
		options, _ := jaasOptions(`a.Module required password="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `" username=u;`)
		wantEqual(t, options, map[string]string{"password": value, "username": "u"})
	})
}
