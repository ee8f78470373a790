package torture_test

// pauseTable lets other faults come while a table is paused, and wants it to stand still.
func pauseTable(f *fault) {
	f.strike()
	defer setApart(f.table)()
	f.request("pause")
	f.await("the pause", func() bool { return f.tableRecord().Has("paused") })
	position := f.tableRecord().Text("position")
	f.linger()
	if record := f.tableRecord(); !record.Has("paused") || record.Text("position") != position {
		f.t.Errorf("%s was paused at %s, and now has the record %v", f.table.name, position, record)
	}
	f.request("resume")
	f.await("the resume", func() bool { return !f.tableRecord().Has("paused") })
}
