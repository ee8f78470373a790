package kafka

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/integration/peer/pki"
	"github.com/ctcast/ctcast/internal/client/credential"
)

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// standIn starts a broker with TLS whose logins judge refuses with a reason, or
// accepts with "". It returns the options to reach it.
func standIn(t *testing.T, access Access, judge func(sent string) (reason string)) []kgo.Opt {
	t.Helper()
	authority := pki.NewAuthority()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(authority.Server(tls.NoClientCert)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	broker.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, true
	})
	broker.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		answer := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if reason := judge(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)); reason != "" {
			answer.ErrorCode, answer.ErrorMessage = kerr.SaslAuthenticationFailed.Code, &reason
		} else if access.SASL == MSKIAM {
			answer.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
		}
		return answer, nil, true
	})
	access.TLS.CA = writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), authority.Cert)
	opts, err := access.Options()
	if err != nil {
		t.Fatal(err)
	}
	return append(opts, kgo.SeedBrokers(broker.ListenAddrs()...), kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }))
}

// use connects, and makes a request that needs a connection of its own.
func use(t *testing.T, opts []kgo.Opt) error {
	client, err := Connect(t.Context(), opts)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = Ensure(t.Context(), client, TopicSpec{Name: "t", Partitions: 1})
	return err
}

func plainAccess() Access {
	return Access{SASL: Plain, User: "u", Password: credential.Secret{Text: "hunter2"}}
}

func TestALoginTurnedAwayAsOneTooManyIsTriedAgain(t *testing.T) {
	var logins atomic.Int32
	opts := standIn(t, plainAccess(), func(string) string {
		if logins.Add(1)%3 != 0 {
			return "[7f3a]: Too many connects"
		}
		return ""
	})
	if err := use(t, opts); err != nil || logins.Load() < 6 {
		t.Errorf("after %d logins: %v", logins.Load(), err)
	}
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	var logins atomic.Int32
	opts := standIn(t, plainAccess(), func(string) string { logins.Add(1); return "Invalid username or password" })
	if err := use(t, opts); !Denied(err) || logins.Load() != 1 {
		t.Errorf("after %d logins: %v", logins.Load(), err)
	}
}

func TestARefusedTokenIsFinalOnlyIfNoneHasWorked(t *testing.T) {
	file := writeFile(t, filepath.Join(t.TempDir(), "token"), "wrong")
	var valid atomic.Pointer[string]
	valid.Store(new("first"))
	opts := standIn(t, Access{
		SASL: OAuth, Bearer: credential.Bearer{Token: credential.Secret{Text: "wrong", File: file}}, Extensions: []string{"logicalCluster=lkc-1"},
	}, func(sent string) string {
		if sent == "n,,\x01auth=Bearer "+*valid.Load()+"\x01logicalCluster=lkc-1\x01\x01" {
			return ""
		}
		writeFile(t, file, *valid.Load()+"\n")
		return "invalid_token"
	})
	if err := use(t, opts); !Denied(err) {
		t.Fatalf("a wrong token gave %v", err)
	}
	for range 2 {
		if err := use(t, opts); err != nil {
			t.Fatal(err)
		}
		valid.Store(new("second"))
	}
}

func TestSettingsThatDoNotFitAreRefused(t *testing.T) {
	password, token := credential.Secret{Text: "hunter2"}, credential.Bearer{Token: credential.Secret{Text: "hunter2"}}
	for want, access := range map[string]Access{
		"or --kafka-tls=false":        plainAccess(),
		"--kafka-tls is false":        {Encrypt: new(false), TLS: credential.TLS{ServerName: "localhost"}},
		"need --kafka-sasl plain":     {Password: password},
		"need --kafka-sasl oauth":     {Bearer: token},
		"needs --kafka-user":          {SASL: ScramSHA512, Password: password},
		"NUL":                         {SASL: Plain, User: "u", Password: credential.Secret{Text: "hunter2\x00"}},
		"needs --kafka-oauth-url":     {SASL: OAuth},
		"--kafka-oauth-extensions":    {SASL: OAuth, Bearer: token, Extensions: []string{"a=hunter2\x01auth=b"}},
		"not printable ASCII":         {SASL: OAuth, Bearer: credential.Bearer{Token: credential.Secret{Text: "hunter2\x01"}}},
		"--kafka-ca: cannot read":     {TLS: credential.TLS{CA: "absent"}},
		"needs its certificate; add ": {TLS: credential.TLS{Key: "hunter2"}},
	} {
		if _, err := access.Options(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
