package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/source"
)

func TestCheckGroupsFindingsAndHidesNoOtherKind(t *testing.T) {
	for name, c := range map[string]struct {
		tables        int
		cause, remedy string
		// want has texts, and how often each must be in the report.
		want map[string]int
	}{
		"one fix": {300, "SELECT was denied on 'NAME'", "GRANT SELECT ON SCHEMA::dbo",
			map[string]int{"was denied": 1, "GRANT": 1, "and 299 more like this": 1, "dbo.t9 and 290 more": 1, "2 problems": 1}},
		"one fix for a few": {3, `column "NAME" is large`, "raise the limit",
			map[string]int{`dbo.t2: column "t2" is large`: 1, "raise the limit": 1, "2 problems": 1}},
		"a fix for each of a few": {3, "it lacks an index", "CREATE INDEX ON [NAME]",
			map[string]int{"Fix: CREATE INDEX": 3, "4 problems": 1}},
		"a fix for each of many": {300, "it lacks an index", "CREATE INDEX ON [NAME]",
			map[string]int{"CREATE INDEX ON [t0]": 1, "CREATE INDEX": 1, "--json has each": 1, "2 problems": 1}},
		"the fix in the cause": {300, "it can't be read; run GRANT SELECT ON dbo.NAME TO the login's user", "",
			map[string]int{"GRANT": 1, "and 299 more like this": 1, "2 problems": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var findings []source.Finding
			for i := range c.tables {
				named := strings.NewReplacer("NAME", fmt.Sprint("t", i)).Replace
				findings = append(findings, source.Finding{
					Level: source.LevelProblem, Check: "rights", Subject: named("dbo.NAME"), Cause: named(c.cause), Remedy: named(c.remedy),
				})
			}
			findings = append(findings, source.Finding{Level: source.LevelProblem, Check: "rights", Subject: "dbo.odd", Cause: "it is masked"})
			var text strings.Builder
			if err := (checkReport{Pipelines: []checkedPipeline{newCheckedPipeline("shop", findings, nil)}}).write(&text); err != nil {
				t.Fatal(err)
			}
			c.want["it is masked"] = 1
			for want, times := range c.want {
				if got := strings.Count(text.String(), want); got != times {
					t.Errorf("%q is there %d times, want %d:\n%s", want, got, times, text.String())
				}
			}
		})
	}
}
