package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
)

func TestTheOverviewHasALineForEachPipelineAndProblemsFirst(t *testing.T) {
	for held, want := range map[int][]string{
		0:  {"CLEANUP IN\ntenant_00  idle       6       5s   1h55m\n"},
		1:  {"CLEANUP IN\ntenant_49  held ", "dbo.t5 is held: its key has changed"},
		50: {"--problems explains these and 47 more"},
	} {
		reports := make([]status.Pipeline, 50)
		for i := range reports {
			r := status.Pipeline{Name: fmt.Sprintf("tenant_%02d", i), Summary: status.Summary{Condition: offsets.Idle}}
			for n := range 6 {
				backlog := offsets.Backlog{LagSeconds: new(float64(n)), CleanupSeconds: new(float64(7200 - 60*n))}
				r.Tables = append(r.Tables, status.Table{TableState: status.TableState{Name: fmt.Sprint("dbo.t", n)}, Backlog: backlog})
			}
			if i >= len(reports)-held {
				r.Condition, r.Tables[5].Hold = offsets.Held, &offsets.Hold{Reason: "its key has changed"}
			}
			reports[i] = r
		}
		var text strings.Builder
		if err := writeOverview(&text, reports); err != nil {
			t.Fatal(err)
		}
		if lines := strings.Count(text.String(), "\n"); lines < 50 || lines > 80 {
			t.Errorf("with %d held, there are %d lines:\n%s", held, lines, text.String())
		}
		for _, part := range want {
			if !strings.Contains(text.String(), part) {
				t.Errorf("with %d held, %q is missing:\n%s", held, part, text.String())
			}
		}
	}
}
