package feed_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestAnAdoptedTopicContinuesItsRevisionNumbers(t *testing.T) {
	feeds := feed.NewFactory(feed.Options{Format: schema.Format{Encoding: schema.DebeziumJSON}}, source.Database{})
	// publish binds a table with these columns to a topic that ends with some records, and returns its next.
	publish := func(record *offsets.Table, lasts []*kgo.Record, names ...string) *kgo.Record {
		t.Helper()
		var capture source.Capture
		for _, name := range names {
			capture.Columns = append(capture.Columns, source.Column{Name: name, SQLType: "int", Kind: source.Int32})
		}
		f, err := feeds.New(&source.Table{}, &capture, selection.Settings{}, record)
		if err != nil {
			t.Fatal(err)
		}
		for _, last := range lasts {
			f.FirstRevision = max(f.FirstRevision, codec.RevisionOf(last))
		}
		if err := feeds.AddEncoder(f, record); err != nil {
			t.Fatal(err)
		}
		var headers codec.Headers
		if err := f.Encoder.SetHeaders(&headers, &codec.Event{Op: source.Create}); err != nil {
			t.Fatal(err)
		}
		f.PinSchemas(record)
		return &kgo.Record{Headers: headers.List}
	}
	lost, adopted := offsets.Table{Topic: "orders"}, offsets.Table{Topic: "orders"}
	older, newer := publish(&lost, nil, "a"), publish(&lost, nil, "a", "b")
	lasts := []*kgo.Record{newer, older, {}}
	for i, record := range []*kgo.Record{publish(&adopted, lasts, "a", "b"), publish(&adopted, nil, "a", "b", "c")} {
		if got := codec.RevisionOf(record); got != i+1 {
			t.Errorf("record %d after the adoption has revision %d, want %d", i, got, i+1)
		}
	}
}

func TestATopicKeepsTheColumnDefaultsWithWhichItBegan(t *testing.T) {
	format := schema.Format{Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{Version: "2.4"}}
	feeds := feed.NewFactory(feed.Options{Format: format}, source.Database{})
	capture := source.Capture{Columns: []source.Column{{Name: "c", SQLType: "nvarchar(9)", Kind: source.Text, Default: "(N'a')"}}}
	record := offsets.Table{Topic: "orders"}
	wantDefault := func(want string) {
		t.Helper()
		f, err := feeds.New(&source.Table{}, &capture, selection.Settings{}, &record)
		if err != nil {
			t.Fatal(err)
		}
		if err := feeds.AddEncoder(f, &record); err != nil {
			t.Fatal(err)
		}
		f.PinSchemas(&record)
		if got := f.Encoder.ValueSchema(); !strings.Contains(got, `"default":`+want) || len(record.Revisions) != 1 {
			t.Errorf("got %d revisions and %s, want one with the default %s", len(record.Revisions), got, want)
		}
	}
	wantDefault(`"'a"`)
	wantDefault(`"'a"`)
	record.Revisions[0].Mapping = 0 // as earlier releases stored it
	wantDefault(`"a"`)
}
