package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyTheConsolesOwnBrowserGetsAPage(t *testing.T) {
	g := newGuard()
	handler := withPolicy(g.protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	page, cookie := g.folder+"/pipeline", cookieName+"="+g.token
	for _, c := range []struct {
		method, host, target string
		header               http.Header
		want                 int
	}{
		{"GET", "127.0.0.1:1", page, http.Header{"Cookie": {cookie}}, 200},
		{"HEAD", "[::1]:1", page, http.Header{"Cookie": {cookie}}, 200},
		{"GET", "localhost:1", page, http.Header{"Cookie": {cookie}, "Origin": {"http://localhost:1"}}, 200},
		{"GET", "127.0.0.1:1", page, http.Header{"Cookie": {cookie}, "Sec-Fetch-Site": {"cross-site"}, "Sec-Fetch-Dest": {"document"}}, 200},
		{"GET", "127.0.0.1:1", "/console.css", nil, 200},
		{"GET", "127.0.0.1:1", page, nil, 401},
		{"GET", "127.0.0.1:1", page + "?token=" + newGuard().token, nil, 401},
		{"GET", "127.0.0.1:1", page, http.Header{"Cookie": {cookieName + "="}}, 401},
		{"GET", "127.0.0.1:1", "/pipeline", http.Header{"Cookie": {cookie}}, 401},
		{"GET", "127.0.0.1.example:1", page, http.Header{"Cookie": {cookie}}, 403},
		{"GET", "site.example", "/?token=" + g.token, nil, 403},
		{"GET", "127.0.0.1:1", page, http.Header{"Cookie": {cookie}, "Origin": {"http://127.0.0.1:2"}}, 403},
		{"GET", "127.0.0.1:1", page, http.Header{"Cookie": {cookie}, "Origin": {"null"}}, 403},
		{"GET", "127.0.0.1:1", page, http.Header{"Cookie": {cookie}, "Sec-Fetch-Site": {"same-site"}, "Sec-Fetch-Dest": {"script"}}, 403},
		{"POST", "127.0.0.1:1", page, http.Header{"Cookie": {cookie}}, 405},
	} {
		request, answer := httptest.NewRequest(c.method, c.target, nil), httptest.NewRecorder()
		request.Host, request.Header = c.host, c.header
		handler.ServeHTTP(answer, request)
		if answer.Code != c.want {
			t.Errorf("%v: got %d", c, answer.Code)
		}
		policy := answer.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || answer.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%v: the headers are %v", c, answer.Header())
		}
		if strings.Contains(answer.Body.String(), g.folder) {
			t.Errorf("%v: the answer names the folder", c)
		}
	}
}

func TestTheTokenMovesIntoACookieThatOtherPortsDoNotGet(t *testing.T) {
	g, answer := newGuard(), httptest.NewRecorder()
	g.protect(nil).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://127.0.0.1:1/earlier/pipeline?name=a%2Fb&token="+g.token, nil))
	if got := answer.Header().Get("Location"); got != g.folder+"/pipeline?name=a%2Fb" {
		t.Errorf("it leads to %s", got)
	}
	cookie, err := http.ParseSetCookie(answer.Header().Get("Set-Cookie"))
	if err != nil || cookie.Path != g.folder+"/" || !cookie.HttpOnly || cookie.Value != g.token {
		t.Errorf("the cookie is %v: %v", cookie, err)
	}
}
