package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

func sampleState() *offsets.State {
	behind := source.NewPosition([]byte{0, 0x10}, nil)
	key := []offsets.KeyColumn{{Column: "id"}}
	return &offsets.State{
		Pipeline: offsets.Pipeline{Source: offsets.Identity{Database: "shop"}, Watermark: source.NewPosition([]byte{0, 0x20}, nil)},
		Tables: []offsets.Table{
			{Name: "dbo.held", Topic: "held", Generation: 2, Key: key, Position: &behind, Hold: &offsets.Hold{Gap: true, Reason: "changes were lost"}},
			{Name: "dbo.big", Topic: "big", Generation: 1, Key: key, Load: &offsets.Load{Rows: 12_000, Ranges: make([]source.Range, 2)}},
			{Name: "dbo.swept", Generation: 3, Key: key, Partitions: 6, Load: &offsets.Load{Rows: 5, Sweep: true, Swept: 2}},
			{Name: "dbo.a\tb", Generation: 1, Notes: []string{"run this:\nEXEC x"}},
			{Name: "dbo.new", Unstarted: true},
		},
	}
}

func TestShowGivesEachTablesCondition(t *testing.T) {
	state := sampleState()
	var out strings.Builder
	if err := newReport("p", state, state.Tables, status.Summary{}).write(&out); err != nil {
		t.Fatal(err)
	}
	want := `Pipeline p reads database shop.

TABLE      STATUS     POSITION  GENERATION  LOAD
dbo.held   held       0010      2           -
dbo.big    loading    0020      1           12,000 rows so far
dbo.swept  sweeping   0020      3           5 rows, 2 of 6 partitions swept
dbo.a\tb   streaming  0020      1           -
dbo.new    waiting    -         0           -

dbo.held is held: changes were lost

dbo.a\tb has a note: run this:
  EXEC x
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}

func TestShowAsJSON(t *testing.T) {
	state := sampleState()
	got, err := json.Marshal(newReport("p", state, state.Tables[:2], status.Summary{}))
	want := `{"pipeline":"p","database":"shop","watermark":"0020","tables":[` +
		`{"name":"dbo.held","topic":"held","status":"held","position":"0010","generation":2,"hold":{"gap":true,"reason":"changes were lost"}},` +
		`{"name":"dbo.big","topic":"big","status":"loading","position":"0020","generation":1,` +
		`"load":{"rows":12000,"ranges_left":2,"swept_partitions":0,"partitions":0}}]}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestARequestsEffectDependsOnTheTable(t *testing.T) {
	state := sampleState()
	for _, c := range []struct {
		request offsets.Request
		table   int
		want    string
	}{
		{offsets.Request{Action: offsets.Set, To: "0018"}, 0, "go forward from 0010 to 0018, skipping"},
		{offsets.Request{Action: offsets.Set, To: "0018"}, 1, "go back from 0020 to 0018, publishing"},
		{offsets.Request{Action: offsets.Set, To: "0020"}, 1, "where it already is"},
		{offsets.Request{Action: offsets.Set, To: "now"}, 0, "skipping for good"},
		{offsets.Request{Action: offsets.Snapshot}, 0, "delete the keys"},
		{offsets.Request{Action: offsets.Snapshot}, 1, "starts over"},
		{offsets.Request{Action: offsets.Snapshot}, 3, "it has no key"},
		{offsets.Request{Action: offsets.Snapshot, AcceptSchema: true}, 0, "no longer hide"},
		{offsets.Request{Action: offsets.Reset}, 0, "like a new table"},
	} {
		if got, err := effectOf(c.request, state, &state.Tables[c.table]); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%+v on table %d: got %q, %v; want %q", c.request, c.table, got, err, c.want)
		}
	}
}

func TestAnLSNOfAnotherLengthIsRefused(t *testing.T) {
	state := sampleState()
	_, err := effectOf(offsets.Request{Action: offsets.Set, To: "18"}, state, &state.Tables[0])
	if err == nil || !strings.Contains(err.Error(), "whose positions look like") {
		t.Errorf("got %v", err)
	}
}
