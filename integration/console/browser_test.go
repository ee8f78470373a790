package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/ctcast/ctcast/integration/peer/child"
)

const (
	// patience is long, as it only matters when a test fails.
	patience = 2 * time.Minute
	// screenshotsVariable names a directory into which the tests put pictures of the views.
	screenshotsVariable = "CTCAST_TEST_SCREENSHOTS"
)

// browser is one tab of a Chromium with a new profile. A script's error, or anything
// that the content policy refuses, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser skips the test if there is no Chromium, so call it first.
func newBrowser(t *testing.T) *browser {
	t.Helper()
	// The defaults turn off background networking, and Chromium's sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(child.Installed(t, "CTCAST_TEST_CHROMIUM", "Chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(patience))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		listening.Wait()
	})
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("the browser says: %s", message)
			}
		}
	})
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1200, 800))
	return b
}

func (b *browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.must(chromedp.Do(ctx, steps...))
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// press types keys into whatever has the focus. "\r" is Enter.
func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search presses the slash, and types a text. It sends the slash and its character as one event,
// as a keyboard does; press would insert the character even if the page cancels the key.
func (b *browser) search(text string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	_, err := chromedp.Call(ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	b.must(err)
	b.press(text)
}

// until waits for a JavaScript expression to give something true, and returns that as text.
// It outlasts a change of page.
func (b *browser) until(expression string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	script := fmt.Sprintf(`(async () => String(document.readyState === "complete" && (%s) || ""))()`, expression)
	for {
		value, err := chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
		if err == nil && value != "" {
			return value
		}
		select {
		case <-ctx.Done():
			shown, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			b.t.Fatalf("never true: %s\nlast error: %v\nthe page: %s", expression, err, shown)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// element is the JavaScript for the first element that matches a selector and contains a text.
func element(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find((e) => e.textContent.includes(%s))", quoted(selector), quoted(text))
}

func quoted(text string) []byte {
	literal, _ := json.Marshal(text) // a string always can be
	return literal
}

// see waits for an element that contains a text, and returns all its text.
func (b *browser) see(selector, text string) string {
	b.t.Helper()
	return b.until(element(selector, text) + "?.textContent")
}

// seeNo waits until no element matches.
func (b *browser) seeNo(selector string) {
	b.t.Helper()
	b.until("!" + element(selector, ""))
}

// follow waits for a link that contains a text, and opens it.
func (b *browser) follow(selector, text string) {
	b.t.Helper()
	b.open(b.until(element(selector, text) + "?.href"))
}

// checkLooks fails the test if the page is wider than a phone's screen. If the variable
// asks for them, it takes pictures: wide and narrow, light and dark.
func (b *browser) checkLooks(view string) {
	b.t.Helper()
	for _, screen := range []struct {
		name  string
		width int64
	}{{"narrow", 375}, {"wide", 1200}} {
		b.do(chromedp.EmulateViewport(screen.width, 800))
		if excess := b.until("String(document.documentElement.scrollWidth > innerWidth)"); excess != "false" {
			b.t.Errorf("the view %s does not fit a %s screen", view, screen.name)
		}
		if directory := os.Getenv(screenshotsVariable); directory != "" {
			b.photograph("dark", filepath.Join(directory, view+"-"+screen.name+"-dark.png"))
			b.photograph("light", filepath.Join(directory, view+"-"+screen.name+"-light.png"))
		}
	}
}

func (b *browser) photograph(colorScheme, path string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colorScheme}}})
	b.must(err)
	const lossless = 100
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(lossless))
	b.must(err)
	b.must(os.WriteFile(path, picture, 0o644))
}
