package producer

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

func TestAnAdoptedTopicContinuesItsRevisionNumbers(t *testing.T) {
	p := &pipeline{cfg: Config{Format: schema.Format{Encoding: schema.DebeziumJSON}}}
	// publish binds a table with these columns, and returns one of its records.
	publish := func(record *offsets.Table, lasts []*kgo.Record, names ...string) *kgo.Record {
		t.Helper()
		f := &feed{topic: "orders", firstRevision: newestRevision(lasts)}
		for _, name := range names {
			f.capture.Columns = append(f.capture.Columns, source.Column{Name: name, SQLType: "int", Kind: source.Int32})
		}
		var headers codec.Headers
		err := p.newEncoder(&table{origin: &source.Table{}}, record, f)
		if err == nil {
			err = f.encoder.SetHeaders(&headers, &codec.Event{Op: source.Create})
		}
		if err != nil {
			t.Fatal(err)
		}
		pinRevision(record, f.described)
		return &kgo.Record{Headers: headers.List}
	}
	var lost, adopted offsets.Table
	older, newer := publish(&lost, nil, "a"), publish(&lost, nil, "a", "b")
	lasts := []*kgo.Record{newer, older, {}}
	for i, record := range []*kgo.Record{publish(&adopted, lasts, "a", "b"), publish(&adopted, nil, "a", "b", "c")} {
		if got := newestRevision([]*kgo.Record{record}); got != i+1 {
			t.Errorf("record %d after the adoption has revision %d, want %d", i, got, i+1)
		}
	}
}
