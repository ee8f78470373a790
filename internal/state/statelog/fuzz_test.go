package statelog

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const (
	storedRequest = `{"version":1,"action":"repair","topics":["p.t"],"to":"now","keys":["AAAAAAEC"],"accept_schema":true}`
	storedReport  = `{"version":1,"time":"2026-01-02T03:04:05Z","expires":"2026-01-02T03:05:05+01:00","condition":"idle","estimates":{"dbo.t":9},` +
		`"checkup":{"capture_lag_seconds":1.5,"change_table_rows":3,"tables":{"p.t":{"lag_seconds":2,"cleanup_seconds":-1}},"others":{}}}`
)

func stateWith(key, value string) (*offsets.State, error) {
	return StateOf([]*kgo.Record{{Key: []byte(pipelineKey), Value: []byte(storedPipeline)}, {Key: []byte(key), Value: []byte(value)}})
}

func TestRecordsOverTheLimitAreRefused(t *testing.T) {
	for size, over := range map[int]bool{maxRecordBytes: false, maxRecordBytes + 1: true} {
		padded := func(record string) string { return record + strings.Repeat(" ", size-len(record)) }
		_, pipelineErr := stateOf(padded(storedPipeline), storedTable)
		_, tableErr := stateOf(storedPipeline, padded(storedTable))
		_, requestErr := ParseRequest([]byte(padded(storedRequest)))
		for _, err := range []error{pipelineErr, tableErr, requestErr} {
			if (err != nil) != over || over && !strings.Contains(err.Error(), "over the limit of 1 MiB") {
				t.Errorf("%d bytes: %v", size, err)
			}
		}
		if state, err := stateWith(reportKey, padded(storedReport)); err != nil || (state.Report == nil) != over {
			t.Errorf("a report of %d bytes: %+v, %v", size, state, err)
		}
	}
}

func mustMarshal[T offsets.Table | offsets.Request | offsets.Report](t testing.TB, record T) []byte {
	t.Helper()
	value, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func FuzzATableThatIsReadCanBeUsedAndWrittenAgain(f *testing.F) {
	at := source.NewPosition([]byte{1}, []byte{2})
	columns := []source.Column{{Name: "id", SQLType: "int", Kind: source.Int32}, {Name: "n", SQLType: "money", Kind: source.Decimal, Precision: 19, Scale: 4}}
	f.Add(storedTable)
	f.Add(string(mustMarshal(f, offsets.Table{
		Version: formatVersion, Name: "dbo.t", Topic: "p.t", Position: &at, Memo: "{}", Counts: &offsets.Counts{ByTopic: map[string]int64{"p.t": 1}},
		Hold: &offsets.Hold{Gap: true}, Load: &offsets.Load{Ranges: []source.Range{{After: "a"}}}, Settled: &offsets.Settled{Position: at},
		Revisions: []offsets.Revision{{Topic: "p.t", Columns: columns, Key: []offsets.RevisionKey{{Column: 0}}, Format: schema.Format{Encoding: schema.DebeziumJSON}}},
	})))
	f.Fuzz(func(t *testing.T, value string) {
		state, err := stateOf(storedPipeline, value)
		if err != nil {
			return
		}
		table := state.Tables[0]
		// Consumers build their decoders from it, which may fail but not panic.
		_, _ = codec.NewDecoder(nil).Reader(&table, nil)
		table.Version = formatVersion
		written := mustMarshal(t, table)
		again, err := stateOf(storedPipeline, string(written))
		if err != nil || !bytes.Equal(mustMarshal(t, again.Tables[0]), written) {
			t.Fatalf("%s came back as %+v, %v", written, again, err)
		}
	})
}

func FuzzARequestThatIsReadCanBeSentAgain(f *testing.F) {
	f.Add([]byte(storedRequest))
	f.Fuzz(func(t *testing.T, value []byte) {
		request, err := ParseRequest(value)
		// JSON also takes "Topics" for that field, and so may set it to null.
		if err != nil || request.Topics == nil {
			return
		}
		request.Version = formatVersion
		written := mustMarshal(t, request)
		if again, err := ParseRequest(written); err != nil || !bytes.Equal(mustMarshal(t, again), written) {
			t.Fatalf("%s came back as %+v, %v", written, again, err)
		}
	})
}

func FuzzNoReportOrStrangersRecordSpoilsTheState(f *testing.F) {
	f.Add(reportKey, storedReport)
	f.Add("other", storedTable)
	f.Fuzz(func(t *testing.T, key, value string) {
		if key == pipelineKey || strings.HasPrefix(key, tableKeyPrefix) {
			return
		}
		state, err := stateWith(key, value)
		if err != nil || state.Pipeline.Owner != "A" || len(state.Tables) > 0 || state.Report != nil && (key != reportKey || state.Report.Condition == "") {
			t.Fatalf("got %+v, %v", state, err)
		}
	})
}
