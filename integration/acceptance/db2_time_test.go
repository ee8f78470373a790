package acceptance

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// setZone moves the server's clock. Only new connections see it.
func (d *db2) setZone(zone string) {
	d.t.Helper()
	d.exec(fmt.Sprintf(`CREATE OR REPLACE FUNCTION sim.zone() RETURNS text RETURN '%s'; ALTER USER "%s" SET timezone = '%[1]s'`, zone, d.login))
}

func (r *rig) commitTimes(table string) (times []time.Time) {
	for _, event := range r.log(table) {
		times = append(times, time.UnixMilli(event.Source.Int("ts_ms")).UTC())
	}
	return times
}

func TestDb2CommitTimesInTheRepeatedHourFollowTheLog(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	d.setZone("Europe/Berlin")
	r.Set("source-timezone", "Europe/Berlin")
	r.people("people")
	r.publish(0)
	shown := []string{"01:50", "02:10", "02:30", "02:50", "02:20", "02:55", "03:05"}
	r.insertApart("people", 1, len(shown))
	d.Capture()
	for i, clock := range shown {
		d.exec(fmt.Sprintf(`UPDATE "ASN"."IBMSNAP_UOW" SET IBMSNAP_LOGMARKER = '2024-10-27 %s' WHERE IBMSNAP_COMMITSEQ = (SELECT IBMSNAP_COMMITSEQ FROM %s WHERE "id" = %d)`,
			clock, d.changeTable("people"), i+1))
	}
	r.publish(0, "--batch-rows", "2")
	var got []string
	for _, at := range r.commitTimes("people") {
		got = append(got, at.Format("15:04"))
	}
	if want := []string{"23:50", "00:10", "00:30", "00:50", "01:20", "01:55", "02:05"}; !slices.Equal(got, want) {
		t.Errorf("the commits' times in UTC are %q, want %q", got, want)
	}
}

func TestDb2CommitTimesAreRightAcrossChangesOfOffset(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	r.people("people")
	r.publish(0)
	began := time.Now().Truncate(time.Millisecond)
	// The clock goes forward, and back to behind Greenwich.
	for i, zone := range []string{"Asia/Yangon", "America/Caracas"} {
		r.insertApart("people", 2*i, 2*i)
		d.setZone(zone)
		r.insertApart("people", 2*i+1, 2*i+1)
		r.publish(0)
	}
	times := r.commitTimes("people")
	if len(times) != 4 || slices.ContainsFunc(times, func(at time.Time) bool { return at.Before(began) || at.After(time.Now()) }) {
		t.Errorf("the commits since %v have the times %v", began.UTC(), times)
	}
}
