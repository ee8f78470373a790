package console

import (
	"context"
	"encoding/binary"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/tail"
	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// rowPages serves the pages of a stage that has the table dbo.orders, without the guard.
type rowPages struct {
	t *testing.T
	*topictest.Stage
	orders  *topictest.Table
	console *Console
}

func (*rowPages) Ping(context.Context) error { return nil }

func newRowPages(t *testing.T) *rowPages {
	t.Parallel()
	p := &rowPages{t: t, Stage: topictest.New(t.Fatal)}
	t.Cleanup(p.Close)
	p.orders = p.Table("orders", "note")
	p.console = New(Config{Kafka: p.Kafka, Registry: func(string) (tail.Registry, error) { return p, nil }})
	t.Cleanup(p.console.reading.close)
	return p
}

// write inserts a row, in the partition that the producer would choose.
func (p *rowPages) write(commit byte, id int, note string) {
	record := p.orders.Records(commit, source.Create, id, note)[0]
	record.Partition = codec.PartitionOf(record.Key, p.orders.Partitions)
	p.Produce(record)
}

func (p *rowPages) publish() {
	p.Publish(topictest.At(9))
	state, err := statelog.Read(p.t.Context(), p.Client, topictest.Name)
	if err != nil {
		p.t.Fatal(err)
	}
	p.console.board.record(time.Now(), []status.Pipeline{{Name: topictest.Name, State: state, Tables: make([]status.Table, 1)}}, nil)
}

func (p *rowPages) get(path string, wantStatus int, wantTexts ...string) string {
	p.t.Helper()
	answer := httptest.NewRecorder()
	p.console.mux.ServeHTTP(answer, httptest.NewRequestWithContext(p.t.Context(), http.MethodGet, "/"+path, nil))
	body := answer.Body.String()
	if answer.Code != wantStatus || slices.ContainsFunc(wantTexts, func(text string) bool { return !strings.Contains(body, text) }) {
		p.t.Fatalf("%s answers %d, want %d with %q:\n%.6000s", path, answer.Code, wantStatus, wantTexts, body)
	}
	return body
}

// walk follows a link from page to page, and returns the numbers of the notes that they show.
func (p *rowPages) walk(path, linkText string) (numbers []string, pages int) {
	notes, next := regexp.MustCompile(`note (\d+)`), regexp.MustCompile(`href="([^"]*)">`+linkText+`<`)
	for {
		body := p.get(path, http.StatusOK)
		if len(body) > 200<<10 {
			p.t.Errorf("%s has %d bytes", path, len(body))
		}
		for _, match := range notes.FindAllStringSubmatch(body, -1) {
			numbers = append(numbers, match[1])
		}
		pages++
		link := next.FindStringSubmatch(body)
		if link == nil {
			return numbers, pages
		}
		path = html.UnescapeString(link[1])
	}
}

const ordersQuery = "?pipeline=ctcast&table=dbo.orders"

func TestPagesShowEachEventOnceWhateverItsSize(t *testing.T) {
	p := newRowPages(t)
	var want []string
	for n := range 80 {
		note := fmt.Sprint("note ", n, " ")
		if n >= 70 {
			note += strings.Repeat("é", 400<<10)
		}
		p.write(2, 1, note)
		want = append(want, fmt.Sprint(n))
	}
	p.publish()
	if got, pages := p.walk("transaction?pipeline=ctcast&lsn=0x02", "Next"); !slices.Equal(got, want) || pages != 3 {
		t.Errorf("the transaction has %v on %d pages", got, pages)
	}
	slices.Reverse(want)
	if got, pages := p.walk("row"+ordersQuery+"&key=1", "Older"); !slices.Equal(got, want) || pages != 5 {
		t.Errorf("the row has %v on %d pages", got, pages)
	}
}

func TestBadInputIsExplainedAndTheRestIsShown(t *testing.T) {
	p := newRowPages(t)
	p.write(2, 1, "first")
	damaged := p.orders.Records(2, source.Create, 1, "second")[0]
	damaged.Partition, damaged.Value = codec.PartitionOf(damaged.Key, 2), damaged.Value[:8]
	p.Produce(damaged)
	p.publish()
	for _, path := range []string{"table" + ordersQuery, "row" + ordersQuery + "&key=1", "transaction?pipeline=ctcast&lsn=0x02"} {
		p.get(path, http.StatusOK, "first", "This record cannot be read")
	}
	p.get("row"+ordersQuery+"&key=2", http.StatusNotFound, "no event of this key")
	p.get("row"+ordersQuery+"&key=two", http.StatusBadRequest, "expected a whole number", `value="two"`)
	p.get("row"+ordersQuery, http.StatusBadRequest, "each column of the key")
	p.get("row?pipeline=ctcast&table=dbo.odrers&key=1", http.StatusNotFound, "No such table")
	p.get("table?pipeline=other&table=dbo.orders", http.StatusNotFound, "No such pipeline")
	p.get("transaction?pipeline=ctcast&lsn=0x03", http.StatusNotFound, "no event of this transaction")
	p.get("transaction?pipeline=ctcast&lsn=soon", http.StatusBadRequest, "is not a position")

	p.Close()
	p.get("table"+ordersQuery, http.StatusOK, "nvarchar(max)", `role="status">`)
	p.console.board.record(time.Now(), []status.Pipeline{{Name: topictest.Name, Summary: status.Summary{Reason: "no broker answers"}}}, nil)
	p.get("row"+ordersQuery+"&key=1", http.StatusServiceUnavailable, "no broker answers")
}

func TestCellsTellEveryKindOfValueApart(t *testing.T) {
	text := func(s string) source.Value { return source.Value{State: source.Present, Bytes: []byte(s)} }
	hidden := hiding{masks: map[string]offsets.Mask{"starred": {Method: offsets.Stars, Length: 3}}, leftOut: []string{"secret"}}
	long := strings.Repeat("é", 50)
	for _, c := range []struct {
		column string
		value  source.Value
		shown  excerpt
		want   string
	}{
		{"c", source.Value{}, excerpt{0, 9}, "[NULL]"},
		{"c", text("NULL"), excerpt{0, 9}, "NULL"},
		{"c", text(""), excerpt{0, 9}, "[empty]"},
		{"c", source.Value{State: source.Unavailable}, excerpt{0, 9}, "[unavailable]"},
		{"c", text("a\u202e\n\xff\\n\u00a0"), excerpt{0, 99}, `a{\u202e\n\xff}\n{\u00a0}`},
		{"c", text(long), excerpt{0, 5}, "éé… [100 bytes]"},
		{"c", text(long + "b"), excerptOf([]byte(long+"a"), []byte(long+"b"), 12), "…ééb [101 bytes]"},
		{"starred", text("***"), excerpt{0, 9}, "*** [masked]"},
		{"starred", text("old"), excerpt{0, 9}, "[hidden]"},
		{"secret", text("old"), excerpt{0, 9}, "[hidden]"},
	} {
		var page strings.Builder
		column := schema.Column{Column: source.Column{Name: c.column, SQLType: "char(3)", Kind: source.Text}}
		if err := templates().ExecuteTemplate(&page, "cell", hidden.cellOf(column, c.value, c.shown)); err != nil {
			t.Fatal(err)
		}
		got := regexp.MustCompile(`<span class="absent">(.*?)</span>`).ReplaceAllString(page.String(), "[$1]")
		got = regexp.MustCompile(`<span class="escape">(.*?)</span>`).ReplaceAllString(got, "{$1}")
		if got = regexp.MustCompile(`<.*?>`).ReplaceAllString(got, ""); got != c.want {
			t.Errorf("%q is shown as %s, want %s", c.value.Bytes, got, c.want)
		}
	}
}

func TestASchemaThatTheRegistryLacksLeavesTheRestOfAPage(t *testing.T) {
	p := newRowPages(t)
	const lost = 99
	p.orders.Schemas = offsets.Schemas{Fingerprints: map[int]string{lost: "gone"}, Inherited: "orders"}
	older := p.orders.Records(2, source.Create, 1, "older")[0]
	older.Partition = codec.PartitionOf(older.Key, 2)
	binary.BigEndian.PutUint32(older.Value[1:], lost)
	p.Produce(older)
	p.write(2, 1, "newer")
	p.publish()
	p.get("table"+ordersQuery, http.StatusOK, "newer", "nvarchar(max)", "earlier schema versions cannot be read")
	for _, path := range []string{"row" + ordersQuery + "&key=1", "transaction?pipeline=ctcast&lsn=0x02"} {
		p.get(path, http.StatusOK, "newer", "This record cannot be read")
	}
}
