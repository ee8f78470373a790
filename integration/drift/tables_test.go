package drift_test

import (
	"fmt"
	"sync"

	"github.com/ctcast/ctcast/integration/harness"
)

// switchPartition takes the first partition out if it has rows, and else brings one in.
func switchPartition(e *event) {
	e.table = e.orders
	e.begin()
	if harness.Value[int](e.Env, fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE id < 3", e.table)) > 0 {
		e.switchOut()
	} else {
		e.switchIn()
	}
}

func switchPartitionOutAndIn(e *event) {
	e.table = e.orders
	e.begin()
	e.switchOut()
	e.mayBeSeen()
	e.switchIn()
}

func (e *event) switchOut() {
	e.createEmpty(e.table, "stage", "")
	e.execf("ALTER TABLE %s SWITCH PARTITION 1 TO dbo.stage; DROP TABLE dbo.stage", e.table)
}

func (e *event) switchIn() {
	e.createEmpty(e.table, "stage", "")
	stage := &table{name: "stage"}
	e.Exec("ALTER TABLE dbo.stage ADD CHECK (id < 3);" + stage.insert(1, e.next()) + stage.insert(2, e.next()))
	e.execf("ALTER TABLE dbo.stage SWITCH TO %s PARTITION 1; DROP TABLE dbo.stage", e.table)
}

func (e *event) rename(t *table, name string) {
	e.execf("EXEC sp_rename '%s', '%s'", t, name)
	t.name = name
}

func renameTable(e *event) {
	e.begin()
	name := e.table.name
	e.rename(e.table, e.newName("renamed"))
	if e.oneIn(2) {
		e.tidy = func() { e.rename(e.table, name) }
	}
}

// swapTable puts another table with other rows in the place of a published one.
// That one has no more changes, so only a refresh can notice.
func swapTable(e *event) {
	t := e.table
	kept, successor := *t, *t
	successor.name = e.newName("successor")
	e.create(&successor)
	e.enableCDC(&successor)
	e.beginQuietly()
	e.rename(&kept, e.newName("kept"))
	e.mayBeSeen()
	e.rename(&successor, t.firstName)
	t.name, t.instance = successor.name, successor.instance
	e.tidy = func() { e.execf("DROP TABLE %s", &kept) }
	e.followTable = func() {
		t.name, t.instance = kept.name, kept.instance
		e.tidy = func() {
			e.execf("DROP TABLE %s", &successor)
			e.rename(t, t.firstName)
		}
	}
}

// exchangeNames gives each of two published tables the other's first name.
func exchangeNames(e *event) {
	a, b := e.orders, e.users
	e.table, e.other = a, b
	// A topic that followed its table would get the settings of the other name.
	hasSettings := func(s tableSettings) bool { return len(s.Key)+len(s.Exclude)+len(s.Mask)+len(s.Where) > 0 }
	if hasSettings(a.settings) || hasSettings(b.settings) {
		e.preference = 0
	}
	renameTo := func(nameOfA, nameOfB string) {
		e.rename(a, e.newName("aside"))
		e.rename(b, nameOfB)
		e.rename(a, nameOfA)
	}
	e.begin()
	e.awaitWrites()
	renameTo(b.firstName, a.firstName)
	exchange := func() { a.publication, b.publication = b.publication, a.publication }
	exchange()
	e.followTable = sync.OnceFunc(func() {
		exchange()
		e.tidy = func() { renameTo(a.firstName, b.firstName) }
	})
}

func recreateTable(e *event) {
	e.begin()
	e.awaitWrites()
	e.execf("DROP TABLE %s", e.table)
	e.mayBeSeen()
	e.create(e.table)
	e.enableCDCAgain(e.table)
}

// changeColdRows makes changes that nothing later makes up for.
func (e *event) changeColdRows() {
	e.execf("UPDATE %s SET n = %d, shelf = (id + %[2]d) %% 3 WHERE id <= %[3]d", e.table, e.next(), coldRows)
}

func toggleCDC(e *event) {
	e.begin()
	e.DisableCDC(e.table.String(), "all")
	e.changeColdRows()
	e.mayBeSeen()
	e.enableCDCAgain(e.table)
}

// toggleCDCAndForgeStart makes the new instance seem to reach as far back as the old.
func toggleCDCAndForgeStart(e *event) {
	start := harness.Value[[]byte](e.Env, "SELECT start_lsn FROM cdc.change_tables WHERE capture_instance = @p1", e.table.instance)
	toggleCDC(e)
	e.Capture()
	e.Exec("UPDATE cdc.change_tables SET start_lsn = @p1 WHERE capture_instance = @p2", start, e.table.instance)
}

func (e *event) cleanUpTo(lsn string) {
	e.execf("EXEC sys.sp_cdc_cleanup_change_table @capture_instance = '%s', @low_water_mark = 0x%s, @threshold = 5000", e.table.instance, lsn)
}

func cleanUpPublished(e *event) {
	e.write()
	watermark := e.catchUp().Pipeline.Text("watermark")
	e.begin()
	e.cleanUpTo(watermark)
}

func cleanUpUnpublished(e *event) {
	e.beginStopped()
	e.changeColdRows()
	// Cleanup keeps all commits of its mark's time, so the clock has to move on.
	const newestTime = "SELECT CONVERT(varchar(30), MAX(tran_end_time), 126) FROM cdc.lsn_time_mapping"
	e.Capture()
	changed := harness.Value[string](e.Env, newestTime)
	e.Await("a later commit", func() bool {
		e.write()
		e.Capture()
		return harness.Value[string](e.Env, newestTime) > changed
	})
	e.cleanUpTo(e.MaxLSN())
}

func restoreDatabase(e *event) {
	master := e.Connect("master")
	onMaster := func(format string) {
		_, err := master.ExecContext(e.t.Context(), fmt.Sprintf(format, e.Database))
		e.must(err)
	}
	onMaster("BACKUP DATABASE %s TO DISK = 'drift.bak' WITH INIT")
	e.changeColdRows()
	e.publish()
	e.begin()
	e.awaitWrites()
	onMaster("RESTORE DATABASE %s FROM DISK = 'drift.bak' WITH REPLACE, KEEP_CDC")
	e.DB = e.Connect(e.Database)
}
