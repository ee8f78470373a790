package credential

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Bearer says where access tokens come from: Token, or OAuth.
type Bearer struct {
	Token Secret
	OAuth OAuth
}

// Tokens hands out access tokens, and is safe for concurrent use.
type Tokens struct {
	// Setting names the flags to check when a server refuses a token.
	Setting string

	given Secret
	fetch func(context.Context) (token string, lifetime time.Duration, err error)

	mu      sync.Mutex
	token   string
	failure error
	// fetchAt is when to ask the endpoint next, and expiry is when token stops working.
	fetchAt, expiry time.Time
}

// Tokens checks the settings, which have a prefix such as --kafka, and makes no request.
func (b Bearer) Tokens(prefix string) (*Tokens, error) {
	switch hasToken := b.Token.Text != ""; {
	case hasToken && b.OAuth != OAuth{}:
		return nil, fmt.Errorf("both %s-token and %[1]s-oauth settings are given; remove one kind", prefix)
	case hasToken:
		t := &Tokens{Setting: prefix + "-token", given: b.Token}
		_, err := t.Token(context.Background())
		return t, err
	}
	endpoint, err := b.OAuth.endpoint(prefix + "-oauth")
	if err != nil {
		return nil, err
	}
	return &Tokens{Setting: fmt.Sprintf("%s-oauth-scope and %[1]s-oauth-audience", prefix), fetch: endpoint.fetch}, nil
}

// Token returns the token to present now.
func (t *Tokens) Token(ctx context.Context) (token string, err error) {
	if t.fetch == nil {
		token = strings.TrimPrefix(strings.TrimSpace(t.given.Current()), "Bearer ")
	} else {
		token, err = t.fetched(ctx)
	}
	if err != nil {
		return "", err
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", Permanent("the access token is empty, or has a space or a character that is not printable ASCII; check %s", t.Setting)
	}
	return token, nil
}

// fetched renews a token after three quarters of its life, and keeps using the
// old one for as long as that fails.
func (t *Tokens) fetched(ctx context.Context) (string, error) {
	const pauseAfterFailure = time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); !now.Before(t.fetchAt) {
		token, lifetime, err := t.fetch(ctx)
		switch {
		case err == nil:
			t.token, t.failure = token, nil
			t.fetchAt, t.expiry = now.Add(lifetime/4*3), now.Add(lifetime)
		case ctx.Err() != nil:
			return "", ctx.Err()
		default:
			t.failure, t.fetchAt = err, time.Now().Add(pauseAfterFailure)
		}
	}
	if t.failure != nil && !time.Now().Before(t.expiry) {
		return "", t.failure
	}
	return t.token, nil
}

// Refused discards the present token after a server has refused it.
func (t *Tokens) Refused() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expiry = time.Time{}
	if t.failure == nil {
		t.fetchAt = time.Time{}
	}
}
