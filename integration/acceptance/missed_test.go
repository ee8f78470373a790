package acceptance

import (
	"strings"
	"testing"
)

// missChanges has row 2 inserted, and deleted while nothing records that. Loading
// the table must not bring the row back by replaying its insert.
func (r *rig) missChanges(cause string, pause, resume func()) {
	r.t.Helper()
	r.people("people")
	r.insertApart("people", 1, 1)
	r.publish(0)
	r.insertApart("people", 2, 2)
	r.system.Capture()
	pause()
	r.exec(`DELETE FROM {people} WHERE "id" = 2`)
	r.insertApart("people", 3, 3)
	r.wantGap("people", cause)
	resume()
	r.insertApart("people", 4, 4)
	r.wantGap("people", cause)
	r.loadAgain("people")
	r.wantRows("people", 3)
	r.MustRun("audit")
}

func TestDb2DataCaptureThatWasOffStaysAGap(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.missChanges("DATA CAPTURE",
		func() { d.exec(`ALTER TABLE ` + d.SQLName("people") + ` DATA CAPTURE NONE`) },
		func() { d.exec(`ALTER TABLE ` + d.SQLName("people") + ` DATA CAPTURE CHANGES`) })
}

func TestDb2RegistrationThatWasInactiveStaysAGap(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.missChanges("CAPSTART", func() { d.register("people", `STATE = 'I'`) }, func() { d.register("people", `STATE = 'A'`) })
}

func TestOpenEdgeLoadAfterAPauseLeavesNoStaleRow(t *testing.T) {
	r := newOpenEdgeRig(t)
	setState := func(state int) func() {
		return func() { r.server.exec(`UPDATE "PUB"."_Cdc-Table-Policy" SET "_Policy-State" = %d`, state) }
	}
	r.missChanges("inactive", setState(1), setState(0))
}

func TestQlikLateRowStaysAGapOnceItIsRemoved(t *testing.T) {
	r, q := newQlikRig(t)
	r.people("people")
	q.store("people", 2, "INSERT", "8001", "2, 'Bo'")
	r.publish(0)
	q.store("people", 1, "INSERT", "8001", "1, 'Ada'")
	r.wantGap("people", "--qlik-settle")
	q.exec(`DELETE FROM people__ct WHERE id = 1`)
	at := strings.TrimPrefix(r.record("people").Text("position"), "0")
	r.wantGap("people", "offsets set --to "+at)

	r.MustRun("offsets", "set", q.Name("people"), "--to", at, "--wait", "0")
	q.store("people", 3, "INSERT", "8001", "3, 'Cy'")
	r.publish(0)
	r.wantLog("people", "c {id=2 name=Bo}", "c {id=3 name=Cy}")
}

func TestDb2SnapshotOnceCaughtUpMendsAnUnnoticedLoss(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	r.insertApart("people", 1, 1)
	r.publish(0)
	r.insertApart("people", 2, 2)
	d.Capture()
	r.exec(`TRUNCATE {people}`)
	r.insertApart("people", 3, 3)
	// This one is followed by the insert of row 2.
	r.loadAgain("people")
	r.Start("audit").WantExit(3)
	r.loadAgain("people")
	r.wantRows("people", 1)
	r.MustRun("audit")
}
