package credential

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestATokenIsRenewedEarlyAndKeptWhileThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches, down := 0, false
		tokens := &Tokens{fetch: func(context.Context) (string, time.Duration, error) {
			if fetches++; down {
				return "", 0, errors.New("down")
			}
			return fmt.Sprint(fetches), time.Hour, nil
		}}
		after := func(pause time.Duration, want string, wantFetches int) {
			t.Helper()
			time.Sleep(pause)
			if got, err := tokens.Token(t.Context()); got != want || (err != nil) != (want == "") || fetches != wantFetches {
				t.Fatalf("got %q, %v after %d fetches; want %q after %d", got, err, fetches, want, wantFetches)
			}
		}
		after(0, "1", 1)
		after(44*time.Minute, "1", 1)
		after(time.Minute, "2", 2)
		down = true
		after(50*time.Minute, "2", 3)
		after(0, "2", 3)
		after(10*time.Minute, "", 4)
		down = false
		after(time.Second, "5", 5)
		tokens.Refused()
		after(0, "6", 6)
	})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachAnswerOfATokenEndpointIsExplained(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for _, c := range []struct {
		status     int
		body, want string
		temporary  bool
	}{
		{200, "<html>hunter2</html>", "without an access token", false},
		{200, `{"access_token":"hunter2\r\nHost: x"}`, "not printable ASCII", false},
		{307, "", "final address", false},
		{404, "hunter2", "with the path", false},
		{400, `{"error":"invalid_scope","error_description":"hunter2 & co, or hunter2+%26+co"}`, "invalid_scope", false},
		{429, "hunter2", "HTTP 429", true},
		{502, "hunter2", "HTTP 502", true},
	} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.PostFormValue("scope") != "a b" || r.PostFormValue("audience") != "c" {
				t.Errorf("asked for %v", r.PostForm)
			}
			w.Header().Set("Location", elsewhere)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		tokens, err := Bearer{OAuth: OAuth{URL: url, ClientID: "id", ClientSecret: Secret{Text: " hunter2 & co "}, Scope: "a b", Audience: "c"}}.Tokens("--x")
		if err != nil {
			t.Fatal(err)
		}
		_, err = tokens.Token(t.Context())
		if e, ok := errors.AsType[*Error](err); !ok || e.Temporary() != c.temporary || !strings.Contains(e.text, c.want) || strings.Contains(e.text, "hunter2") {
			t.Errorf("HTTP %d: got %v, want %q", c.status, err, c.want)
		}
	}
}
