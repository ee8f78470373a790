package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestARowIsLookedUpAndFollowedToItsTransaction(t *testing.T) {
	t.Parallel()
	b, s := newBrowser(t), newShop(t)
	s.run()
	b.open(s.console())
	b.follow("tbody a", "ctcast")
	b.see(".kinds a", "3 streaming")
	b.follow("#tables tbody a", "dbo.orders")
	b.see("#columns tbody tr", "decimal(11,2)")
	b.see("#latest", "id=2")

	// The page is not loaded again, and keeps what is typed meanwhile.
	b.search("2")
	s.sql("UPDATE dbo.orders SET status = 'paid' WHERE id = 2", `BEGIN TRANSACTION
		UPDATE dbo.products SET stock = stock - 2 WHERE id = 3
		UPDATE dbo.orders SET quantity = 3, total = 24.00 WHERE id = 2
		INSERT dbo.customers (name) VALUES (N'Night Market')
		DELETE dbo.orders WHERE id = 1
		COMMIT`)
	b.see("#latest li:first-child", "delete")
	b.see("#latest li", "placed → paid")
	b.checkLooks("table")
	b.press("\r")

	b.see("h1", "id=2")
	b.see(".event:nth-child(3) .badge", "read")
	b.see(".event:first-child .changed .before", "8.00")
	b.see(".event:first-child .changed .after", "24.00")
	b.until(`document.querySelectorAll(".event:first-child .changed").length === 2`)
	b.checkLooks("row")

	b.follow(".event:first-child header a", ":")
	b.see("h1", "Transaction")
	for i, change := range []string{"update dbo.products id=3", "update dbo.orders id=2", "insert dbo.customers id=4", "delete dbo.orders id=1"} {
		b.see(fmt.Sprintf(".event:nth-child(%d) header", i+1), change)
	}
	b.checkLooks("transaction")
	b.follow(".event header a", "id=3")
	b.see("h1", "dbo.products")
	b.see(".event:first-child .changed .after", "38")

	b.search("77\r")
	b.see(".empty", "no event of this key")
	b.checkLooks("row-absent")
	b.search("cocoa\r")
	b.see("[role=alert]", "expected a whole number")
	b.checkLooks("row-bad-key")
}

func TestMarkupInAValueAKeyAndAColumnStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)>"&amp;#`
	b, s := newBrowser(t), newShop(t)
	settings := filepath.Join(t.TempDir(), "ctcast.yaml")
	b.must(os.WriteFile(settings, []byte("table-settings: {dbo.notes: {hash: [email]}}"), 0o600))
	s.sql("CREATE TABLE dbo.notes ([" + markup + "] nvarchar(50), line int, body nvarchar(max), email varchar(50), amount decimal(38, 9), blank varchar(5), " +
		"PRIMARY KEY ([" + markup + "], line))")
	s.enableCDC("notes", "dbo_notes")
	s.run("--config", settings, "--hash-key", "sixteen bytes or more", "--manage-capture")
	b.open(s.console())
	b.follow("tbody a", "ctcast")
	b.see(".kinds a", "4 streaming")
	b.follow("#tables tbody a", "dbo.notes")
	b.see("#columns tbody th", markup)
	b.see("#events .empty", "no events yet")
	b.checkLooks("table-empty")

	s.sql("ALTER TABLE dbo.notes ADD rating int NULL")
	b.see("#versions", "Added rating, int")
	s.sql("INSERT dbo.notes VALUES (N'"+markup+"', 1, N'</span><script>alert(1)</script>' + NCHAR(8238) + N'txt.exe' + NCHAR(10), 'a@example.com', "+
		"12345678901234567890123456789.123456789, '', NULL)", "UPDATE dbo.notes SET body = REPLICATE(N'long ', 400), blank = NULL")
	b.see("#latest li", "update")
	b.seeNo("main :is(img, script)")
	b.checkLooks("table-markup")

	b.follow("#latest a", markup+"="+markup)
	b.see("h1", markup+"="+markup+", line=1")
	b.until(fmt.Sprintf(`document.querySelector("input[name=key]").value === %s`, quoted(markup)))
	b.see(".event th", markup)
	b.see(".event .before", `</span><script>alert(1)</script>\u202etxt.exe\n`)
	b.see(".event .after", "12345678901234567890123456789.123456789")
	for _, word := range []string{"NULL", "empty", "hashed", "2,000 bytes"} {
		b.see(".event td .absent", word)
	}
	b.seeNo("main :is(img, script)")
	b.checkLooks("row-markup")
	b.follow(".event header a", ":")
	b.see(".event header a", markup)
	b.seeNo("main :is(img, script)")
}
