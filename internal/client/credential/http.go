package credential

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// HTTP is how to log in to a web service.
type HTTP struct {
	TLS      TLS
	User     string
	Password Secret
	Bearer   Bearer
	// Headers have the form name=value.
	Headers []string
}

// Transport returns a transport that logs in to the service at a URL, and to no other
// host. Prefix is the flag that gives the URL, such as --registry. Errors derive the
// names of the other flags from it.
func (h HTTP) Transport(rawURL, prefix string) (http.RoundTripper, error) {
	basic, bearer := h.User != "" || h.Password.Text != "", h.Bearer != Bearer{}
	hasSettings := basic || bearer || h.TLS != TLS{} || len(h.Headers) > 0
	if !hasSettings {
		return http.DefaultTransport, nil
	}
	address, err := url.Parse(strings.TrimSpace(rawURL))
	switch {
	case err != nil || !isHTTP(address):
		return nil, fmt.Errorf("%s is not a URL that starts with https://; write it so, or with http:// to send credentials unencrypted", prefix)
	case address.Scheme == "http" && h.TLS != TLS{}:
		return nil, fmt.Errorf("%s has TLS settings, and starts with http://; start it with https://", prefix)
	case bearer && (basic || address.User != nil):
		return nil, fmt.Errorf("%s has both a user and a token or OAuth settings; remove one kind", prefix)
	case basic && h.User == "" && address.User == nil:
		return nil, fmt.Errorf("%s-password needs %[1]s-user", prefix)
	case strings.Contains(h.User, ":"):
		return nil, fmt.Errorf("%s-user has a colon; give what follows it as %[1]s-password", prefix)
	}
	login := &httpLogin{user: h.User, password: h.Password, service: address, headers: http.Header{}}
	for _, header := range h.Headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%s-headers: write each as name=value, with commas between them", prefix)
		}
		login.headers.Add(name, value)
	}
	if bearer {
		login.tokens, err = h.Bearer.Tokens(prefix)
		if err != nil {
			return nil, err
		}
	}
	login.next, err = newTransport(h.TLS, prefix)
	return login, err
}

func isHTTP(address *url.URL) bool { return address.Scheme == "https" || address.Scheme == "http" }

func newTransport(files TLS, prefix string) (*http.Transport, error) {
	config, err := files.Config(prefix)
	return &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}, err
}

// httpLogin is a transport that adds the credentials to each request.
type httpLogin struct {
	user     string
	password Secret
	service  *url.URL
	headers  http.Header
	tokens   *Tokens
	next     http.RoundTripper
	// accepted is true once a token has worked. The settings are then right, so a later
	// failure is temporary.
	accepted atomic.Bool
}

func (l *httpLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != l.service.Scheme || request.URL.Host != l.service.Host {
		return nil, unsent(request, Permanent("the server at %s redirects; give its final address", l.service.Host))
	}
	request = request.Clone(request.Context())
	maps.Copy(request.Header, l.headers)
	if l.tokens != nil {
		return l.withToken(request)
	}
	if l.user != "" || l.password.Text != "" {
		// The user and the password each override the one in the URL.
		inURL, _ := l.service.User.Password()
		request.SetBasicAuth(cmp.Or(l.user, l.service.User.Username()), cmp.Or(l.password.Current(), inURL))
	}
	return l.next.RoundTrip(request)
}

func (l *httpLogin) withToken(request *http.Request) (*http.Response, error) {
	token, err := l.tokens.Token(request.Context())
	if err != nil {
		return nil, unsent(request, TemporaryIf(l.accepted.Load(), err))
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusUnauthorized {
		l.accepted.CompareAndSwap(false, response.StatusCode < http.StatusInternalServerError)
		return response, nil
	}
	l.tokens.Refused()
	_ = response.Body.Close() // the body is not read, as it may quote the token
	return nil, TemporaryIf(l.accepted.Load(), Permanent("the server at %s refused the access token (HTTP 401); it may have expired, or check %s",
		l.service.Host, l.tokens.Setting))
}

// unsent closes a request's body, as a RoundTripper must.
func unsent(request *http.Request, err error) error {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return err
}
