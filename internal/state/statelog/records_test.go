package statelog

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const (
	storedPipeline = `{"version":1,"owner":"A","source":{"connector":"sqlserver","database":"shop"},` +
		`"watermark":"0000002a00000b580003","next_request":2,"tables":1}`
	storedTable = `{"version":1,"name":"dbo.t","source_id":"7","position":"0000002a00000b500001/00","generation":3,` +
		`"capture":{"id":"9@x","name":"dbo_t"},"topic":"p.t","partitions":6,"key":[{"column":"id"}],"key_schema_id":4}`
)

func stateOf(pipeline, table string) (*offsets.State, error) {
	records := latest{}
	for key, value := range map[string]string{pipelineKey: pipeline, tableKeyPrefix + "p.t": table, "other": "anything"} {
		if err := records.add(&kgo.Record{Key: []byte(key), Value: []byte(value)}); err != nil {
			return nil, err
		}
	}
	return records.state(nil)
}

func TestTheStoredFormatIsReadAndWrittenUnchanged(t *testing.T) {
	state, err := stateOf(storedPipeline, storedTable)
	if err != nil {
		t.Fatal(err)
	}
	if got := state.PositionOf(&state.Tables[0]); got != source.NewPosition([]byte{3: 0x2a, 6: 0x0b, 7: 0x50, 9: 1}, []byte{0}) {
		t.Errorf("the table is at %s", got)
	}
	if record, err := PipelineRecord("p", state.Pipeline); err != nil || string(record.Value) != storedPipeline || record.Topic != "p.offsets" {
		t.Errorf("the pipeline is written as %s, %v", record.Value, err)
	}
	if record, err := TableRecord("p", state.Tables[0]); err != nil || string(record.Value) != storedTable {
		t.Errorf("the table is written as %s, %v", record.Value, err)
	}
}

func TestOnlyWhatAnEarlierReleaseWouldIgnoreRaisesTheVersion(t *testing.T) {
	revised := func(r offsets.Revision) offsets.Table { return offsets.Table{Revisions: []offsets.Revision{r}} }
	json := schema.Format{Encoding: schema.DebeziumJSON}
	for want, tables := range map[int]map[string]offsets.Table{
		formatVersion: {
			"exclude and hash":  {Excluded: []string{"a"}, Hashed: []string{"b"}},
			"a backfill":        {Load: &offsets.Load{Filled: []string{"a"}}},
			"a Debezium format": revised(offsets.Revision{Format: json}),
		},
		shapedVersion: {
			"a pause":              {Paused: true},
			"a filter":             {Where: "a = 1"},
			"a mask":               {Masked: map[string]offsets.Mask{"a": {Method: offsets.Stars}}},
			"skip":                 {Skipped: []offsets.Skip{offsets.SkipDelete}},
			"a vouched key":        {VouchedKey: true},
			"a shared key":         {SharedKey: true},
			"a shared topic":       {Share: offsets.Share{Origin: "west"}},
			"an outbox":            {Topic: offsets.OutboxTopic("p.t")},
			"a reload":             {Load: &offsets.Load{Only: "a = 1"}},
			"a new filter":         {Load: &offsets.Load{Except: "a = 1"}},
			"a bare key":           revised(offsets.Revision{Format: schema.Format{Key: schema.KeyFormat{Bare: true}}}),
			"source types":         revised(offsets.Revision{Format: json, Parameters: map[string][]schema.Parameter{"a": nil}}),
			"a release's defaults": revised(offsets.Revision{Format: json, Mapping: schema.SecondMapping}),
		},
	} {
		for name, table := range tables {
			record, err := TableRecord("p", table)
			if err != nil || !strings.HasPrefix(string(record.Value), fmt.Sprintf(`{"version":%d,`, want)) {
				t.Errorf("%s is written as %s, %v; want version %d", name, record.Value, err, want)
			}
		}
	}
}

func TestDamagedStateIsNeverReadAsAStart(t *testing.T) {
	for _, tc := range []struct{ old, replacement, want string }{
		{`"version":1`, `"version":2`, "newer ctcast"},
		{`"version":1,`, ``, "no version"},
		{`"watermark":"0000002a00000b580003"`, `"watermark":null`, "no watermark"},
		{`"watermark":"0000002a00000b580003"`, `"watermark":""`, "not a position"},
		{`"generation":3,`, ``, "no generation"},
		{`"topic":"p.t"`, `"topic":"p.u"`, "describes topic"},
		{`{`, `[`, "not a JSON object"},
	} {
		_, err := stateOf(strings.Replace(storedPipeline, tc.old, tc.replacement, 1), strings.Replace(storedTable, tc.old, tc.replacement, 1))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("with %s as %s: got %v, want %q", tc.old, tc.replacement, err, tc.want)
		}
	}
}

func FuzzState(f *testing.F) {
	f.Add(storedPipeline, storedTable)
	f.Fuzz(func(t *testing.T, pipeline, table string) {
		state, err := stateOf(pipeline, table)
		if err != nil {
			return
		}
		written, err := PipelineRecord("p", state.Pipeline)
		if err != nil {
			t.Fatal(err)
		}
		again, err := stateOf(string(written.Value), table)
		state.Pipeline.Version = formatVersion // JSON also takes "Version" for it
		if err != nil || !reflect.DeepEqual(again, state) {
			t.Fatalf("%+v came back as %+v, %v", state, again, err)
		}
	})
}
