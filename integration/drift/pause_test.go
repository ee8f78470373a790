package drift_test

// pauseTable wants a paused table's topic to stand still through writes and a restart.
func pauseTable(e *event) {
	e.beginRunning()
	e.runPrinted("pause " + e.table.String())
	e.awaitPause()
	before := len(e.recordsOf(e.table))
	e.changeColdRows()
	e.publish()
	e.restart()
	e.refresh()
	e.publish()
	if after := len(e.recordsOf(e.table)); after != before {
		e.failf("%s got %d records while it was paused", e.table, after-before)
	}
	e.runPrinted("resume --wait 0 " + e.table.String())
}

// whilePaused lets another event happen to a paused table, which must notice it once it is resumed.
func whilePaused(happen func(*event)) func(*event) {
	return func(e *event) {
		e.runPrinted("pause " + e.table.String())
		e.awaitPause()
		happen(e)
		e.runPrinted("resume --wait 0 " + e.table.String())
	}
}

func (e *event) awaitPause() {
	e.Await("the pause", func() bool { return recordOf(e.SettledOffsets(), e.table).Has("paused") })
}
