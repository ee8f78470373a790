package schema_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/schema"
)

// registryAt connects with a user and a password that both contain "secret".
func registryAt(t *testing.T, url string) *schema.Registry {
	t.Helper()
	registry, err := schema.NewRegistry(strings.Replace(url, "://", "://secret-key:secret%2Fword@", 1))
	if err != nil {
		t.Fatal(err)
	}
	return registry
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// wantFailure checks that every call fails with the cause, matches only the
// given kind, and shows no credentials.
func wantFailure(ctx context.Context, t *testing.T, url string, kind error, cause string) {
	t.Helper()
	registry := registryAt(t, url)
	_, registerErr := registry.Register(ctx, "orders-value", `"int"`)
	_, schemaErr := registry.Schema(ctx, 1)
	for _, err := range []error{registry.Ping(ctx), registerErr, schemaErr} {
		wantError(t, err, url, cause)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("credentials in %q", err)
		}
		for _, other := range []error{schema.ErrUnavailable, schema.ErrIncompatible, schema.ErrNotFound} {
			if errors.Is(err, other) != errors.Is(kind, other) {
				t.Errorf("%q: wrong about being %q", err, other)
			}
		}
	}
}

func TestCredentialsInTheURLAreSentAsBasicAuthentication(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "secret-key" || password != "secret/word" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "[]")
	})
	if err := registryAt(t, url).Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestEachAnswerOfAServerIsExplained(t *testing.T) {
	const foreign = "does not look like a schema registry"
	for name, c := range map[string]struct {
		status int
		body   string
		kind   error
		cause  string
	}{
		"web page":       {200, "<html>secret</html>", nil, foreign},
		"other JSON":     {200, `{"status":"ok"}`, nil, foreign},
		"endless":        {200, strings.Repeat(" ", 33<<20), nil, foreign},
		"web server":     {404, "<html>secret</html>", nil, foreign},
		"wrong path":     {404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, nil, foreign},
		"redirect":       {302, "", nil, "redirects"},
		"wrong password": {401, `{"error_code":401,"message":"secret-key is unknown"}`, nil, "--registry-password"},
		"incompatible":   {409, `{"error_code":409,"message":"TYPE_MISMATCH"}`, schema.ErrIncompatible, "TYPE_MISMATCH"},
		"read-only":      {422, `{"error_code":42205,"message":"in read-only mode"}`, nil, "read-only mode"},
		"throttled":      {429, "", schema.ErrUnavailable, "HTTP 429"},
		"behind a proxy": {502, "<html>Bad Gateway</html>", schema.ErrUnavailable, "HTTP 502"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFailure(t.Context(), t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/login")
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}), c.kind, c.cause)
		})
	}
}

func TestBrokenLinkIsAPassingFault(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantFailure(t.Context(), t, url, schema.ErrUnavailable, "check that it is running")
}

func TestSilentRegistryDoesNotOutlastTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	url := serve(t, func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})
	wantFailure(ctx, t, url, schema.ErrUnavailable, "has not answered")
}

func TestTLSMistakesAreNotPassingFaults(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	wantFailure(t.Context(), t, server.URL, nil, "not trusted")
	wantFailure(t.Context(), t, strings.Replace(serve(t, http.NotFound), "http", "https", 1), nil, "does not use TLS")
	wantFailure(t.Context(), t, strings.Replace(server.URL, "https", "http", 1), nil, "wants TLS")
}

func TestBadURLIsRefusedWithoutBeingShown(t *testing.T) {
	for _, url := range []string{
		"", "ftp://secret", "http://", "user:secret@127.0.0.1", "http://user:secret%zz@127.0.0.1",
		"http://user:12/secret@127.0.0.1", "http://user:12#secret@127.0.0.1", "http://127.0.0.1?token=secret",
	} {
		_, err := schema.NewRegistry(url)
		wantError(t, err, "http://host:8081")
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("credentials in %q", err)
		}
	}
}

func FuzzARegistrysURLIsRefusedWithoutItsPassword(f *testing.F) {
	f.Add("https://", "127.0.0.1:8081/path")
	f.Add("", "[::1]:x?a#b")
	_, refusal := schema.NewRegistry("?")
	f.Fuzz(func(t *testing.T, scheme, host string) {
		_, err := schema.NewRegistry(scheme + url.UserPassword("user", "hush").String() + "@" + host)
		if err != nil && err.Error() != refusal.Error() {
			t.Errorf("the error depends on the URL: %v", err)
		}
	})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}
