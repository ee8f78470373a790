package cli

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/integration/peer/oauth"
	"github.com/ctcast/ctcast/integration/peer/pki"
	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/schema"
)

const awkwardSecret = ` hunter2 é😀'"\$%@:/#,=; `

func fileOf(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func registryFrom(args ...string) (producer.Registry, error) {
	a, command := &app{settings: config.New()}, &cobra.Command{}
	a.addConnectionFlags(command.Flags())
	if err := errors.Join(command.ParseFlags(args), a.load(command)); err != nil {
		return nil, err
	}
	return a.registry()
}

// guardedRegistry returns the flags to reach a server that lists no subjects to
// those whom it admits.
func guardedRegistry(t *testing.T, authority pki.Identity, clients tls.ClientAuthType, admit func(*http.Request) bool) []string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !admit(r) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, "[]")
	}))
	server.TLS, server.Config.ErrorLog = authority.Server(clients), log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return []string{"--registry", server.URL, "--registry-ca", fileOf(t, authority.Cert)}
}

func oauthFlags(t *testing.T, endpoint *oauth.Endpoint, secret string) []string {
	server := httptest.NewServer(endpoint)
	t.Cleanup(server.Close)
	return []string{"--registry-oauth-url", server.URL, "--registry-oauth-client-id=c", "--registry-oauth-client-secret", secret}
}

func TestRegistryLoginsWorkOrNameTheirFault(t *testing.T) {
	authority := pki.NewAuthority()
	client, stranger := authority.Issue("client"), pki.NewAuthority().Issue("client")
	mutual := guardedRegistry(t, authority, tls.RequireAndVerifyClientCert, func(*http.Request) bool { return true })
	guarded := guardedRegistry(t, authority, tls.NoClientCert, func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		bearer := r.Header.Get("Authorization")
		return user == "u" && password == awkwardSecret || bearer == "Bearer hunter2" ||
			strings.HasPrefix(bearer, "Bearer ey") && r.Header.Get("Target-Sr-Cluster") == "lsrc-1"
	})
	endpoint := &oauth.Endpoint{Secret: awkwardSecret, Lifetime: time.Hour}
	for _, c := range []struct {
		server, flags []string
		want          string
	}{
		{mutual, []string{"--registry-cert", fileOf(t, client.Cert), "--registry-key", fileOf(t, client.Key), "--registry-server-name", pki.ServerName}, ""},
		{guarded, []string{"--registry-user=u", "--registry-password-file", fileOf(t, awkwardSecret+"\r\n")}, ""},
		{guarded, []string{"--registry", strings.Replace(guarded[1], "//", "//u:replaced@", 1), "--registry-password", awkwardSecret}, ""},
		{guarded, []string{"--registry-token-file", fileOf(t, "hunter2\n")}, ""},
		{guarded, append(oauthFlags(t, endpoint, awkwardSecret), "--registry-headers=target-sr-cluster=lsrc-1"), ""},

		{mutual, nil, "--registry-cert"},
		{mutual, []string{"--registry-cert", fileOf(t, stranger.Cert+stranger.Key)}, "--registry-cert"},
		{guarded, []string{"--registry-ca", fileOf(t, stranger.Cert)}, "authority as --registry-ca"},
		{guarded, []string{"--registry-server-name=127.0.0.2"}, "another name"},
		{guarded, []string{"--registry-user=u", "--registry-password=hunter2"}, "HTTP 401"},
		{guarded, []string{"--registry-token=hunter22"}, "refused the access token"},
		{guarded, oauthFlags(t, endpoint, "hunter2"), "invalid_client"},
		{guarded, []string{"--registry-password=hunter2"}, "needs --registry-user"},
		{guarded, []string{"--registry-user=u:hunter2"}, "has a colon"},
		{guarded, []string{"--registry-user=u", "--registry-token=hunter2"}, "remove one kind"},
		{guarded, []string{"--registry-headers=hunter2"}, "name=value"},
		{guarded, []string{"--registry", strings.Replace(guarded[1], "https", "http", 1)}, "start it with https://"},
		{nil, []string{"--registry", strings.TrimPrefix(guarded[1], "https://"), "--registry-token=hunter2"}, "unencrypted"},
	} {
		registry, err := registryFrom(slices.Concat(c.server, c.flags)...)
		if err == nil {
			err = registry.Ping(t.Context())
		}
		if (err == nil) != (c.want == "") || errors.Is(err, schema.ErrUnavailable) ||
			err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", c.flags, err, c.want)
		}
	}
}

func TestARegistryTokenThatStopsWorkingIsAPassingFault(t *testing.T) {
	var last, revoked atomic.Pointer[string]
	revoked.Store(new(""))
	server := guardedRegistry(t, pki.NewAuthority(), tls.NoClientCert, func(r *http.Request) bool {
		last.Store(new(r.Header.Get("Authorization")))
		return *last.Load() != *revoked.Load()
	})
	endpoint := &oauth.Endpoint{Secret: "s", Lifetime: time.Hour}
	registry, err := registryFrom(append(server, oauthFlags(t, endpoint, "s")...)...)
	if err != nil {
		t.Fatal(err)
	}
	want := func(kind error, issued int32) {
		t.Helper()
		if err := registry.Ping(t.Context()); !errors.Is(err, kind) || endpoint.Issued.Load() != issued {
			t.Fatalf("got %v with %d tokens, want %v with %d", err, endpoint.Issued.Load(), kind, issued)
		}
	}
	want(nil, 1)
	want(nil, 1)
	revoked.Store(last.Load())
	want(schema.ErrUnavailable, 1)
	want(nil, 2)
	revoked.Store(last.Load())
	endpoint.Down.Store(true)
	want(schema.ErrUnavailable, 2)
	want(schema.ErrUnavailable, 2)
}

func TestRegistryCredentialsDoNotFollowARedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	t.Cleanup(elsewhere.Close)
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	t.Cleanup(server.Close)
	for _, login := range []string{"--registry-token=t", "--registry-user=u"} {
		registry, err := registryFrom("--registry", server.URL, login)
		if err == nil {
			err = registry.Ping(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), "redirects") {
			t.Errorf("%s: %v", login, err)
		}
	}
}

func TestNoSecretShowsInHelpOrInAFailure(t *testing.T) {
	eachCommand(func(command *cobra.Command) {
		var secrets []string
		command.Flags().AddFlagSet(command.InheritedFlags())
		command.Flags().AddFlagSet(command.PersistentFlags())
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if twin := command.Flags().Lookup(flag.Name + "-file"); twin != nil {
				secrets = append(secrets, "--"+flag.Name)
			}
		})
		if len(secrets) == 0 {
			t.Errorf("%s has no secrets to test", command.CommandPath())
		}
		path := strings.Fields(command.CommandPath())[1:]
		for _, secret := range secrets {
			for _, args := range [][]string{
				{secret, awkwardSecret, "--help"},
				{secret + "-file", awkwardSecret},
				{secret, awkwardSecret, secret + "-file", awkwardSecret},
			} {
				if _, stdout, stderr := ctcast(t, nil, slices.Concat(path, args)...); strings.Contains(stdout+stderr, "hunter2") {
					t.Errorf("%s %q: %s%s", path, args, stdout, stderr)
				}
			}
		}
	})
}
