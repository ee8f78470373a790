package security_test

import (
	"crypto/tls"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/peer/kafka"
	"github.com/ctcast/ctcast/integration/peer/oauth"
	"github.com/ctcast/ctcast/integration/peer/pki"
)

func withPassword(r *rig.Secured, mechanism, user, password string) []string {
	return r.OverTLS(r.Secured.SASL, "--kafka-sasl", mechanism, "--kafka-user", user, "--kafka-password-file", r.WriteFile("password", password+"\r\n"))
}

func withCertificate(r *rig.Secured, identity pki.Identity) []string {
	return r.OverTLS(r.Secured.MutualTLS, "--kafka-cert", r.WriteFile("cert.pem", identity.Cert), "--kafka-key", r.WriteFile("key.pem", identity.Key))
}

func withOAuth(r *rig.Secured, endpoint *oauth.Endpoint, secret string) []string {
	authority, server := pki.NewAuthority(), httptest.NewUnstartedServer(endpoint)
	server.TLS = authority.Server(tls.NoClientCert)
	server.StartTLS()
	r.T.Cleanup(server.Close)
	return r.OverTLS(r.Secured.SASL, "--kafka-sasl=oauth", "--kafka-oauth-url", server.URL, "--kafka-oauth-ca", r.WriteFile("ca.pem", authority.Cert),
		"--kafka-oauth-client-id", r.Name, "--kafka-oauth-client-secret", secret, "--kafka-oauth-extensions=logicalCluster=lkc-1")
}

func withToken(r *rig.Secured, lifetime time.Duration) []string {
	return r.OverTLS(r.Secured.SASL, "--kafka-sasl=oauth", "--kafka-token-file", r.WriteFile("token", oauth.Token(r.Name, lifetime)+"\n"))
}

func TestEveryKindOfKafkaLoginWorks(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	r.SetPassword(r.Name, kadm.ScramSha256, rig.AwkwardPassword)
	r.SetPassword(r.Name, kadm.ScramSha512, rig.AwkwardPassword)
	for _, user := range []string{r.Name, "CN=" + r.Name, kafka.PlainUser} {
		r.GrantAll(user)
	}
	r.CatchUp(withCertificate(r, r.Secured.Authority.Issue(r.Name))...)
	for _, flags := range [][]string{
		append(withPassword(r, "PLAIN", kafka.PlainUser, kafka.PlainPassword), "--kafka-server-name", pki.ServerName),
		withPassword(r, "scram-sha-256", r.Name, rig.AwkwardPassword),
		withPassword(r, "scram-sha-512", r.Name, rig.AwkwardPassword),
		withOAuth(r, &oauth.Endpoint{Secret: rig.AwkwardPassword, Lifetime: time.Hour}, rig.AwkwardPassword),
		withToken(r, time.Hour),
	} {
		result := r.MustRun(append([]string{"offsets", "show", "--log-level=debug"}, flags...)...)
		rig.WantNoSecret(t, result.Stdout, result.Stderr)
		if !strings.Contains(result.Stdout, "dbo.users") {
			t.Errorf("%s: %s", flags, result.Stdout)
		}
	}
}

func TestEachMistakeInAKafkaLoginIsNamed(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	broker, stranger := r.Secured, pki.NewAuthority()
	r.SetPassword(r.Name, kadm.ScramSha512, rig.AwkwardPassword)
	r.GrantAll(r.Name)
	login := func(flags ...string) []string {
		return append(flags, "--kafka-sasl=plain", "--kafka-user=u", "--kafka-password", rig.AwkwardPassword)
	}
	processes := map[*harness.Process][]string{}
	for _, c := range []struct{ flags, want []string }{
		{r.OverTLS(r.Brokers), []string{"that port is plaintext", "--kafka-tls=false"}},
		{[]string{"--brokers", broker.SASL}, []string{"wants TLS", "add --kafka-tls"}},
		{[]string{"--brokers", broker.SASL, "--kafka-ca", r.WriteFile("ca.pem", stranger.Cert)}, []string{"not trusted", "--kafka-ca"}},
		{r.OverTLS(broker.SASL, "--kafka-server-name=127.0.0.2"), []string{"another name", "--kafka-server-name"}},
		{r.OverTLS(broker.MutualTLS), []string{"wants a client certificate", "--kafka-cert"}},
		{withCertificate(r, stranger.Issue(r.Name)), []string{"client certificate that it trusts", "--kafka-cert"}},
		{r.OverTLS(broker.SASL), []string{"wants a login", "add --kafka-sasl"}},
		{login("--kafka-tls=false"), []string{"takes no SASL login", "leave out --kafka-sasl"}},
		{login("--kafka-tls=false", "--brokers", broker.BareSASL), []string{"has not enabled PLAIN", "set --kafka-sasl to scram-sha-256"}},
		{withPassword(r, "plain", kafka.PlainUser, rig.AwkwardPassword), []string{`refused the password of user "plain"`, "--kafka-password"}},
		{withPassword(r, "scram-sha-512", r.Name, rig.Telltale), []string{"refused the password", "--kafka-password"}},
		{withToken(r, -time.Hour), []string{"refused the access token", "expired", "--kafka-token"}},
		{withOAuth(r, &oauth.Endpoint{Secret: "other"}, rig.AwkwardPassword), []string{"invalid_client", "--kafka-oauth-client-secret"}},
	} {
		processes[r.Start(append([]string{"run", "--log-level=debug"}, c.flags...)...)] = c.want
	}
	for process, want := range processes {
		result := process.WantExit(1, want...)
		rig.WantNoSecret(t, result.Stdout, result.Stderr)
	}
}

func TestLoginsThatAreTurnedAwayAndTokensThatExpireAreRiddenOut(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	r.GrantAll(r.Name)
	endpoint := &oauth.Endpoint{Secret: rig.AwkwardPassword, Lifetime: 5 * time.Second}
	flags := withOAuth(r, endpoint, rig.AwkwardPassword)
	// A broker at its max.connections.per.ip closes new connections at once.
	seed := harness.NewProxy(t, r.Secured.SASL)
	seed.RefuseNext(3)
	flags[slices.Index(flags, r.Secured.SASL)] = seed.URL
	process := r.Stream(flags...)
	r.AwaitEvents("dbo.users", 1)

	r.Await("a token to be renewed", func() bool { return endpoint.Issued.Load() > 1 })
	r.Exec(`INSERT dbo.users VALUES (2)`)
	r.AwaitEvents("dbo.users", 2)

	endpoint.Down.Store(true)
	expiry := time.Now().Add(endpoint.Lifetime)
	r.Await("the last token to expire", func() bool { return time.Now().After(expiry) })
	r.Exec(`INSERT dbo.users VALUES (3)`)
	r.Capture()
	asked := endpoint.TurnedAway.Load()
	r.Await("ctcast to ask for a token again", func() bool { return endpoint.TurnedAway.Load() > asked })
	r.WantEvents("dbo.users", "r {id=1}", "c {id=2}")
	endpoint.Down.Store(false)
	r.AwaitEvents("dbo.users", 3)
	r.WantEvents("dbo.users", "r {id=1}", "c {id=2}", "c {id=3}")
	rig.WantNoSecret(t, process.Stop().Stderr)
}

func TestAnImportConnectsAsTheConnectorDidAndWritesNoSecret(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	r.Exec(`INSERT dbo.users VALUES (2), (3)`)
	r.Capture()
	c := rig.NewConnector(t, r.Env, "x", "dbo.users", 1)
	c.Publish(1, "c2")
	c.Produce(c.OffsetAt("c2", ""))
	r.SetPassword(r.Name, kadm.ScramSha512, rig.AwkwardPassword)
	r.Grant(r.Name, append(rig.OnTopic(c.Name+".", aclRead, aclWrite, aclDescribeConfigs, aclCreate),
		rig.ACL{Operation: aclWrite, Kind: kmsg.ACLResourceTypeTransactionalId, Name: "ctcast." + c.Name})...)
	r.Grant(r.Name, rig.OnTopic(c.Name, aclRead, aclWrite, aclDescribeConfigs, aclCreate)...) // the topic of schema changes
	for name, value := range map[string]string{
		"bootstrap.servers": r.Secured.SASL, "security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512",
		"sasl.jaas.config":    fmt.Sprintf("a.ScramLoginModule required username=%q password=%q;", r.Name, rig.AwkwardPassword),
		"ssl.truststore.type": "PEM", "ssl.truststore.location": r.WriteFile("ca.pem", r.Secured.Authority.Cert),
	} {
		c.Properties["producer.override."+name] = value
	}
	r.Set("brokers", "")
	imported := r.MustRun(c.ImportArgs()...)
	written, err := os.ReadFile(c.Output)
	rig.WantNoSecret(t, imported.Stdout, imported.Stderr, string(written))
	if err != nil || !strings.Contains(imported.Stdout, "CTCAST_KAFKA_PASSWORD") {
		t.Errorf("%v: %s", err, imported.Stdout)
	}
	r.Set("kafka-password", rig.AwkwardPassword)
	c.CatchUp()
	if got := c.Histories(); got != "2:c 3:c" {
		t.Error(got)
	}
}

func TestAChangedPasswordIsTakenFromItsFileOrEndsTheRun(t *testing.T) {
	t.Parallel()
	r := rig.NewSecured(t)
	change := func(password string) {
		r.SetPassword(r.Name, kadm.ScramSha256, password)
		r.Grant(r.Name, rig.OnTopic("after-"+password, aclRead)...)
	}
	change("first")
	r.GrantAll(r.Name)
	proxy, file := r.ProxyListener(r.Secured.BareSASL), r.WriteFile("password", "first")
	process := r.Stream("--brokers", proxy.URL, "--kafka-tls=false", "--kafka-sasl=scram-sha-256", "--kafka-user", r.Name, "--kafka-password-file", file)
	r.AwaitEvents("dbo.users", 1)
	r.AwaitCaughtUp()

	// Only a new connection logs in again.
	change("second")
	if err := os.WriteFile(file, []byte("second"), 0o600); err != nil {
		t.Fatal(err)
	}
	proxy.Cut()
	r.MustRun("snapshot", "dbo.users")
	r.AwaitEvents("dbo.users", 2)
	r.AwaitCaughtUp()

	change("third")
	proxy.Cut()
	r.MustRun("snapshot", "dbo.users", "--wait=0")
	process.WantExit(1, "refused the password")
}
