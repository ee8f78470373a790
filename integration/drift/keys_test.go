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

// duplicateVouchedKey is duplicateKey for a table that never had the index.
func duplicateVouchedKey(e *event) {
	e.table = e.stock
	e.begin()
	e.execf("INSERT %s (id, tag, n, grade) VALUES (2, 'twin', 0, 0)", e.table)
	e.mayBeSeen()
	e.execf("DELETE %s WHERE tag = 'twin'", e.table)
}

// renumberVouchedKeys gives each cold row the key of the next, so two rows have each key for a moment.
func renumberVouchedKeys(e *event) {
	e.table = e.stock
	e.begin()
	e.execf("UPDATE %s SET id = id %% %d + 1 WHERE id <= %[2]d", e.table, coldRows)
}

// moveRowsUnseen leaves rows in the topic under shared keys that they no longer have.
func moveRowsUnseen(e *event) {
	e.table = e.visits
	toggleCDC(e)
}
