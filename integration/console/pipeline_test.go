package console_test

import (
	"fmt"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/ctcast/ctcast/internal/cli"
)

func TestAHeldTableIsFoundAndItsCopiedRemedyMendsIt(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	b.open(s.console())
	b.see(".empty", "No pipeline has run")
	b.checkLooks("overview-empty")

	s.run("--name", "billing", "--tables", "dbo.customers")
	stop := s.run("--name", "shop")
	b.follow("tbody a", "shop")
	b.see(".kinds a", "3 streaming")
	stop()
	b.see(".title", "not running")
	b.checkLooks("pipeline-stopped")
	s.sql("EXEC sys.sp_cdc_disable_table @source_schema = N'dbo', @source_name = N'orders', @capture_instance = N'dbo_orders'",
		"UPDATE dbo.orders SET quantity = 9")
	s.enableCDC("orders", "dbo_orders")
	s.run("--name", "shop")

	b.follow("a.brand", "ctcast")
	b.see("tbody tr:nth-child(2)", "billing")
	b.see("tbody tr:first-child", "1 held")
	b.checkLooks("overview")
	b.follow("tbody tr:first-child a", "shop")
	b.see("#holds h3", "dbo.orders")
	b.checkLooks("pipeline-held")

	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetPermission,
		cdpbrowser.SetPermissionParams{Permission: &cdpbrowser.PermissionDescriptor{Name: "clipboard-read"}, Setting: cdpbrowser.PermissionSettingGranted})
	b.must(err)
	b.until(element("#holds .remedy", "ctcast snapshot") + `.querySelector("button").focus() ?? true`)
	b.press("\r")
	remedy := b.until("await navigator.clipboard.readText()")
	if want := "ctcast snapshot dbo.orders --brokers " + s.Brokers + " --name shop"; remedy != want {
		t.Fatalf("copied %q, want %q", remedy, want)
	}
	s.mustRun(cli.Run, append(strings.Fields(remedy)[1:], "--wait", "0")...)
	b.seeNo("#holds")
	b.see(".kinds a", "3 streaming")
}

func TestALoadIsWatchedToItsEndWhileTheSearchKeepsTheFocus(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	s.sql("CREATE TABLE dbo.invoices (id int PRIMARY KEY); INSERT INTO dbo.invoices VALUES (1)")
	for rows := 1; rows < 1<<14; rows *= 2 {
		s.sql(fmt.Sprintf("INSERT INTO dbo.invoices SELECT id + %d FROM dbo.invoices", rows))
	}
	s.enableCDC("invoices", "dbo_invoices")
	// At this rate the load outlasts any wait.
	stop := s.run("--snapshot-rate", "40", "--chunk-rows", "20")
	b.open(s.console())
	b.follow("tbody a", "ctcast")
	b.see("#loads", "of about 16,384 rows, about ")
	rows := b.until(`document.querySelector("#loads progress").value`)
	b.until(`document.querySelector("#loads progress").value > ` + rows)
	b.until(`parseFloat(document.querySelector(".plot b").textContent) > 0`)
	b.checkLooks("pipeline-loading")

	b.search("INVO")
	b.see("#tables .kinds", "1 in all")
	b.until(`location.search.includes("q=INVO")`)
	stop()
	s.run()
	b.seeNo("#loads")
	b.see("#tables tbody", "streaming")
	b.press("X")
	b.see("#tables .empty", "No table matches")
	b.until(`document.activeElement.value === "INVOX"`)
}

func TestMarkupInANameStaysText(t *testing.T) {
	t.Parallel()
	const name = `<img src=x onerror=alert(1)>"'&amp;/../?#`
	b, s := newBrowser(t), newShop(t)
	s.sql("CREATE TABLE dbo.[" + name + "] (id int PRIMARY KEY)")
	s.enableCDC(name, "markup")
	s.run()
	b.open(s.console())
	b.follow("tbody a", "ctcast")
	b.see(".kinds a", "4 streaming")
	s.sql("DROP TABLE dbo.[" + name + "]")
	b.see("#holds h3", "dbo."+name)
	b.search(name)
	b.see("#tables .kinds", "1 in all")
	b.open(b.until("location.href"))
	b.until(fmt.Sprintf(`document.querySelector("input[type=search]").value === %s`, quoted(name)))
	b.until(fmt.Sprintf(`new URL(document.querySelector("#tables tbody a").href).searchParams.get("table") === %s`, quoted("dbo."+name)))
	b.seeNo("main img")
	b.checkLooks("pipeline-markup")
}

func TestTheTokenLeavesTheAddressAndTheKeyboardSkipsTheHeader(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	address, stop := s.start(cli.Run, "ui", "--brokers", s.Brokers)
	withToken := address()
	site, token, _ := strings.Cut(withToken, "?token=")
	b.open(site)
	b.see("h1", "needs the console's token")
	b.checkLooks("no-token")

	b.open(withToken)
	b.press("\t")
	b.until(`document.activeElement.textContent === "Skip to the content"`)
	b.press("\r")
	b.until(`document.activeElement.id === "main"`)
	history, err := chromedp.Run(b.ctx, chromedp.NavigationEntries())
	b.must(err)
	for _, entry := range history.Entries {
		if strings.Contains(entry.URL, token) {
			t.Errorf("the history has the token: %s", entry.URL)
		}
	}
	b.open(b.until(`new URL("pipeline?name=absent", location).href`))
	b.see("h1", "No such pipeline")
	b.checkLooks("no-pipeline")
	stop()
	b.see("#offline:not([hidden])", "no longer answers")
}
