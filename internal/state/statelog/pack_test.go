package statelog

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// countsOf has n names of 200 characters, which are alike or random.
func countsOf(n int, alike bool) map[string]int64 {
	counts, random := map[string]int64{}, rand.NewChaCha8([32]byte{})
	for i := range n {
		name := make([]byte, 100)
		if !alike {
			_, _ = random.Read(name) // never fails
		}
		counts[fmt.Sprint(hex.EncodeToString(name), i)] = int64(i)
	}
	return counts
}

func TestRecordsOverKafkasLimitArePacked(t *testing.T) {
	counts := &offsets.Counts{ByTopic: countsOf(10_000, true)}
	want := &offsets.State{
		Pipeline: offsets.Pipeline{Version: 1, Owner: "A", Watermark: source.NewPosition([]byte{1}, nil), Counts: counts},
		Tables:   []offsets.Table{{Version: 1, Name: "dbo.t", Topic: "p.t", Counts: counts}},
		Report:   &offsets.Report{Version: 1, Condition: offsets.Idle, Estimates: counts.ByTopic},
	}
	pipeline, pipelineErr := PipelineRecord("p", want.Pipeline)
	table, tableErr := TableRecord("p", want.Tables[0])
	report, reportErr := ReportRecord("p", *want.Report)
	if err := errors.Join(pipelineErr, tableErr, reportErr, CheckRoom(want.Tables[0])); err != nil {
		t.Fatal(err)
	}
	if got, err := StateOf([]*kgo.Record{pipeline, table, report}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the state came back otherwise, with %v", err)
	}
	if json.Unmarshal(table.Value, new(offsets.Table)) == nil {
		t.Error("a release that cannot unpack would go on without the packed members")
	}
	if _, err := stateOf(storedPipeline, strings.Replace(string(table.Value), `"packed":"`, `"packed":"AAAA`, 1)); err == nil {
		t.Error("a damaged record was read")
	}
}

func TestWhatCannotBePackedIsRefusedOrLeftOut(t *testing.T) {
	counts := countsOf(10_000, false)
	if err := CheckRoom(offsets.Table{Counts: &offsets.Counts{ByTopic: counts}}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("the table has room: %v", err)
	}
	report, err := ReportRecord("p", offsets.Report{Condition: offsets.Idle, Estimates: counts})
	if err != nil || decodeReport(report.Value) == nil {
		t.Errorf("the report is lost: %v", err)
	}
}
