package credential

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth describes a token endpoint that takes client credentials.
type OAuth struct {
	URL, CA         string
	ClientID        string
	ClientSecret    Secret
	Scope, Audience string
}

type endpoint struct {
	settings OAuth
	// prefix starts the names of its flags, and name is what errors call the endpoint.
	prefix, name string
	client       *http.Client
}

func (o OAuth) endpoint(prefix string) (*endpoint, error) {
	if o.URL == "" || o.ClientID == "" || o.ClientSecret.Text == "" {
		return nil, fmt.Errorf("OAuth needs %s-url, %[1]s-client-id and %[1]s-client-secret, or else a ready %s-token",
			prefix, strings.TrimSuffix(prefix, "-oauth"))
	}
	address, err := url.Parse(o.URL)
	valid := err == nil && isHTTP(address) && address.Hostname() != ""
	if !valid || strings.Contains(o.URL, "@") {
		return nil, fmt.Errorf("%s-url is not valid; write it as https://host/path, without a user or password", prefix)
	}
	transport, err := newTransport(TLS{CA: o.CA}, prefix)
	if err != nil {
		return nil, err
	}
	// Tokens are fetched too seldom for a connection to be worth keeping.
	transport.DisableKeepAlives = true
	const timeout = 10 * time.Second
	return &endpoint{settings: o, prefix: prefix, name: "the token endpoint at " + address.Host, client: &http.Client{
		Transport: transport, Timeout: timeout,
		// A redirect could take the secret to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (e *endpoint) fetch(ctx context.Context) (string, time.Duration, error) {
	o := e.settings
	request := clientcredentials.Config{TokenURL: o.URL, ClientID: o.ClientID, ClientSecret: o.ClientSecret.Current(), Scopes: strings.Fields(o.Scope)}
	if o.Audience != "" {
		request.EndpointParams = url.Values{"audience": {o.Audience}}
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, e.client))
	if err != nil {
		return "", 0, e.explain(err, request.ClientSecret)
	}
	if token.Expiry.IsZero() {
		const assumedLifetime = 5 * time.Minute
		return token.AccessToken, assumedLifetime, nil
	}
	return token.AccessToken, time.Until(token.Expiry), nil
}

// explain never quotes the body of an answer, because that may repeat the secret.
func (e *endpoint) explain(err error, secret string) *Error {
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Permanent("%s is not trusted (%s); use a name that its certificate has, and give its authority as %s-ca", e.name, unverified.Err, e.prefix)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return Permanent("%s does not use TLS; check %s-url", e.name, e.prefix)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return Temporary("cannot reach %s (%s); check that it is running, and %s-url", e.name, request.Err, e.prefix)
	}
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return Permanent("%s answered without an access token; check %s-url", e.name, e.prefix)
	}
	switch status := answer.Response.StatusCode; {
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return Temporary("%s gave no token (HTTP %d); if this lasts, see its log", e.name, status)
	case answer.ErrorCode == "" && status != http.StatusUnauthorized:
		return Permanent("%s gave no token (HTTP %d); set %s-url to its final address, with the path", e.name, status, e.prefix)
	default:
		core := cmp.Or(strings.TrimSpace(secret), secret)
		hide := strings.NewReplacer(core, "xxxxx", url.QueryEscape(core), "xxxxx")
		return Permanent("%s refused client %q (HTTP %d, %.300q); check %s-client-id, %[5]s-client-secret and %[5]s-scope",
			e.name, e.settings.ClientID, status, strings.TrimSpace(hide.Replace(answer.ErrorCode+" "+answer.ErrorDescription)), e.prefix)
	}
}
