package drift_test

import "fmt"

// changeFilter gives the table a filter that leaves out a cold row, and that hot rows enter
// or leave when they are first updated. The filter stays for the world's later events.
func changeFilter(e *event) {
	e.beginStopped()
	e.table.takeNextFilter()
}

func (t *table) takeNextFilter() {
	entering := fmt.Sprintf("id < %d OR id > %[1]d AND n > 0", coldRows)
	leaving := fmt.Sprintf("id <> %d AND (id < %d OR n = 0)", coldRows-1, firstHotID)
	if t.settings.Where == entering {
		t.settings.Where = leaving
	} else {
		t.settings.Where = entering
	}
}

func loseFilter(e *event) {
	t := e.table
	t.takeNextFilter()
	e.restart()
	e.refresh()
	e.catchUp()
	e.beginStopped()
	was := t.settings.Where
	t.settings.Where = ""
	e.undo = func() {
		t.settings.Where = was
		e.restart()
	}
}

// reloadSomeRows takes some cold rows' changes away, which only the reload makes up for.
func reloadSomeRows(e *event) {
	const some = "id BETWEEN 3 AND 4"
	t := e.table
	e.beginStopped()
	e.execf("UPDATE %s SET n = %d WHERE %s", t, e.next(), some)
	e.Capture()
	e.execf("DELETE cdc.%s_CT WHERE %s", t.instance, some)
	e.MustRun("snapshot", t.String(), "--where", some, "--wait", "0")
}
