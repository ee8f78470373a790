// Package oauth stands in for a token endpoint that takes client credentials.
// Its tokens are unsigned JWTs, which Kafka's default validator accepts.
package oauth

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// Endpoint is an http.Handler that issues tokens in a client's name.
type Endpoint struct {
	Secret   string
	Lifetime time.Duration
	// Down makes it answer HTTP 503.
	Down atomic.Bool
	// Issued and TurnedAway count tokens, and requests made while it was down.
	Issued, TurnedAway atomic.Int32
}

type answer struct {
	Token       string `json:"access_token,omitempty"`
	Seconds     int    `json:"expires_in,omitempty"`
	Error       string `json:"error,omitempty"`
	Description string `json:"error_description,omitempty"`
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client, escaped, _ := r.BasicAuth()
	secret, _ := url.QueryUnescape(escaped)
	if client == "" {
		client, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	status, body := http.StatusOK, answer{}
	switch {
	case e.Down.Load():
		e.TurnedAway.Add(1)
		status = http.StatusServiceUnavailable
	case r.PostFormValue("grant_type") != "client_credentials":
		status, body.Error = http.StatusBadRequest, "unsupported_grant_type"
	case secret != e.Secret:
		// A careless endpoint repeats what it was sent.
		status, body = http.StatusUnauthorized, answer{Error: "invalid_client", Description: "no client has the secret " + secret}
	default:
		e.Issued.Add(1)
		body = answer{Token: Token(client, e.Lifetime), Seconds: int(e.Lifetime.Seconds())}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

// Token returns a new token for a subject. A negative lifetime gives an expired one.
func Token(subject string, lifetime time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	expiry := float64(time.Now().Add(lifetime).UnixMilli()) / 1000
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%.3f,"jti":%q}`, subject, expiry, rand.Text())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}
