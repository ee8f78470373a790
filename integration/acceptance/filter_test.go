package acceptance

import (
	"fmt"
	"strings"
	"testing"

	qlik "github.com/ctcast/ctcast/integration/peer/replicate"
)

func TestSourcesWithoutWholeOldRowsRefuseFiltersAndKeysWithoutAnIndex(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]opener{
		"Db2": db2Layout{beforeImages: true}.open, "OpenEdge": openOpenEdge, "Qlik": openQlik, "QlikFiles": openFiles(qlik.CSV, false),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, open)
			r.people("people")
			r.exec(`INSERT INTO {people} VALUES (1, 'Ada')`)
			table := r.system.Name("people")
			configure := func(settings string) {
				r.Set("config", r.WriteFile("ctcast.yaml", fmt.Sprintf("table-settings: {%s: %s}", table, settings)))
			}
			const onlySQLServer = "only SQL Server"
			configure("{where: id = 2}")
			if report := r.Start("check").WantExit(3).Stdout; !strings.Contains(report, onlySQLServer) {
				t.Errorf("check does not give the reason:\n%s", report)
			}
			r.Start("run").WantExit(2, onlySQLServer)
			configure("{key: [name], key-uniqueness: vouched}")
			r.Start("run").WantExit(2, "cannot have `key-uniqueness: vouched`")

			configure("{}")
			r.publish(0)
			r.MustRun("snapshot", table, "--where", "id = 1", "--wait", "0")
			r.system.Capture()
			r.Start("run", "--until-caught-up").WantExit(0, "a request was refused", onlySQLServer)

			configure("{where: id = 2}")
			r.exec(`INSERT INTO {people} VALUES (3, 'Bo')`)
			published := len(r.log("people"))
			r.publish(3)
			r.wantHold("people", onlySQLServer)
			if now := len(r.log("people")); now != published {
				t.Errorf("%d records were published without the filter", now-published)
			}
		})
	}
}
