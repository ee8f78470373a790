package drift_test

// duplicateKey gives a cold row a twin, whose delete must not take the key out of the topic.
func duplicateKey(e *event) {
	e.table = e.badges
	e.begin()
	e.Exec(e.dropKeySQL())
	e.mayBeSeen()
	e.execf("INSERT %[1]s (id, tag, n, grade) SELECT -id, tag, 0, 0 FROM %[1]s WHERE id = 2", e.table)
	if e.oneIn(2) {
		e.execf("DELETE %s WHERE id = -2", e.table)
	} else {
		e.execf("UPDATE %s SET tag = 't%d' WHERE id = -2", e.table, e.next())
		e.tidy = func() { e.execf("DELETE %s WHERE id = -2", e.table) }
	}
	e.Exec(e.addKeySQL())
}

func dropUniqueConstraint(e *event) {
	e.table = e.badges
	e.begin()
	e.Exec(e.dropKeySQL())
	e.execf("INSERT %[1]s (id, tag, n, grade) SELECT -id, tag, 0, 0 FROM %[1]s WHERE id = 2", e.table)
	e.undo = func() { e.execf("DELETE %s WHERE id = -2; %s", e.table, e.addKeySQL()) }
}
