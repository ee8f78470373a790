package rig

import (
	"errors"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// Console is a running `ctcast ui`, and a client that it has let in.
type Console struct {
	*harness.Process
	t      testing.TB
	env    *harness.Env
	client *http.Client
	// folder is the URL of the overview.
	folder string
}

// StartConsole starts `ctcast ui` with further flags.
func StartConsole(t testing.TB, env *harness.Env, flags ...string) Console {
	t.Helper()
	c := Console{Process: env.Start(append([]string{"ui"}, flags...)...), t: t, env: env}
	env.Await("the console's address", func() bool { return strings.HasSuffix(c.Stdout(), "\n") })
	cookies, err := cookiejar.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	c.client = &http.Client{Jar: cookies, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		c.folder = next.URL.String()
		return http.ErrUseLastResponse
	}}
	c.fetch(strings.TrimSpace(c.Stdout()))
	return c
}

// Page returns the HTML at a relative URL, with its entities resolved.
func (c Console) Page(url string) string {
	c.t.Helper()
	return c.fetch(c.folder + url)
}

// AwaitPage waits until a page has a text.
func (c Console) AwaitPage(url, text string) (page string) {
	c.t.Helper()
	c.env.Await("the console to show "+text, func() bool {
		page = c.Page(url)
		return strings.Contains(page, text)
	})
	return page
}

func (c Console) fetch(url string) string {
	c.t.Helper()
	response, err := c.client.Get(url)
	if err != nil {
		c.t.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		c.t.Fatal(err)
	}
	return html.UnescapeString(string(body))
}
