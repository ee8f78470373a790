package acceptance

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestOpenEdgePartialRowsOfTheLastReleaseAreNoticedAndMended(t *testing.T) {
	released := harness.Released(t, "765a61abdfc708eaaf2f6eb2b05c13072e769d9f")
	r := newOpenEdgeRig(t)
	r.residents("updated", 3)
	r.residents("quiet", 3)
	r.StartProgram(released, "run", "--until-caught-up").WantExit(0)
	r.exec(`UPDATE {updated} SET name = 'Al'`)
	r.StartProgram(released, "run", "--until-caught-up").WantExit(0)
	r.wantTable("updated", "{id=1}:{city=NULL id=1 name=Al}")
	if report := r.Start("audit").WantExit(3).Stdout; !strings.Contains(report, "id=1  in city") {
		t.Errorf("audit does not name the value that is lacking:\n%s", report)
	}

	r.publish(0)
	r.wantTable("updated", "{id=1}:{city=Oslo id=1 name=Al}")
	r.wantLog("quiet", "r {city=Oslo id=1 name=Ada}")
	r.MustRun("audit")
	if log := r.publish(0).Stderr; strings.Contains(log, "compared") {
		t.Errorf("the tables are compared again:\n%s", log)
	}
}
