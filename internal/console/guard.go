package console

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
)

const (
	tokenParameter = "token"
	cookieName     = "ctcast"
)

// guard lets in only the browser of the person who started the console.
//
// The token of the printed URL moves into a cookie at once, so that no page's address has it.
// A browser sends a host's cookies to every port, and so to other users' servers on this machine.
// The pages and the cookie are therefore confined to a folder with a random name, which those servers do not know.
type guard struct{ token, folder string }

func newGuard() *guard {
	const folderLength = 12
	return &guard{token: rand.Text(), folder: "/" + strings.ToLower(rand.Text()[:folderLength])}
}

var (
	errForeign = problem{
		Status: http.StatusForbidden, Title: "Not allowed",
		Detail: "The console answers only its own pages, at a loopback address such as 127.0.0.1. Open the address that `ctcast ui` printed.",
	}
	errNoToken = problem{
		Status: http.StatusUnauthorized, Title: "This page needs the console's token",
		Detail: "Open the address that `ctcast ui` printed when it started. Each start has a new token.",
	}
	errNotGet = problem{Status: http.StatusMethodNotAllowed, Title: "Not allowed", Detail: "The console only reads, so it answers only GET and HEAD."}
)

func (g *guard) protect(pages http.Handler) http.Handler {
	pages = http.StripPrefix(g.folder, pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()) || isFromElsewhere(r):
			errForeign.page().write(w)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			errNotGet.page().write(w)
		case isAsset(r):
			serveAsset(w, r) // the page that refuses a request needs them too
		case g.isToken(r.URL.Query().Get(tokenParameter)):
			g.admit(w, r)
		case g.isAdmitted(r):
			pages.ServeHTTP(w, r)
		default:
			errNoToken.page().write(w)
		}
	})
}

// isLoopback reports whether a host can only be this machine. Any other name may be
// that of a site which points it at this machine in order to read the answers.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// isFromElsewhere reports whether another origin's page made the request, other than by a link that was followed.
func isFromElsewhere(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return true
	}
	site := r.Header.Get("Sec-Fetch-Site")
	otherSite := site == "cross-site" || site == "same-site"
	return otherSite && r.Header.Get("Sec-Fetch-Dest") != "document"
}

func (g *guard) isToken(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(g.token)) == 1
}

func (g *guard) isAdmitted(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName)
	return err == nil && g.isToken(cookie.Value) && strings.HasPrefix(r.URL.Path, g.folder+"/")
}

// admit sends the browser on to the page that it asked for, even if its address has the folder of an earlier start.
func (g *guard) admit(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.token, Path: g.folder + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
	query := r.URL.Query()
	query.Del(tokenParameter)
	_, name := path.Split(r.URL.Path)
	target := url.URL{Path: g.folder + "/" + name, RawQuery: query.Encode()}
	http.Redirect(w, r, target.String(), http.StatusSeeOther)
}

// withPolicy tells the browser to load and run nothing but the console's own files, and to keep nothing.
func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}
