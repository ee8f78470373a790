package drift_test

import "strconv"

func changePace(e *event) {
	e.beginStopped()
	for _, setting := range []string{"batch-rows", "chunk-rows"} {
		e.Set(setting, strconv.Itoa(4+e.random.IntN(40)))
	}
	e.Set("snapshot-workers", strconv.Itoa(1+e.random.IntN(4)))
}

func deselectTable(e *event) {
	e.beginStopped()
	e.table.deselected = true
	e.start()
	e.refresh()
	e.changeColdRows()
	e.publish()
	e.stop()
	e.table.deselected = false
}

func toggleExclusion(e *event) {
	toggleHiding(e, func(s *tableSettings) { s.Exclude = []string{"secret"} })
}

func toggleMask(e *event) {
	toggleHiding(e, func(s *tableSettings) { s.Mask = map[string]int{"secret": 4} })
}

// toggleHiding hides a column and gives it a value that must not get out, or ends that.
func toggleHiding(e *event, hide func(*tableSettings)) {
	e.beginStopped()
	t := e.table
	if t.hidden != "" {
		t.settings.Exclude, t.settings.Mask, t.hidden = nil, nil, ""
		return
	}
	hide(&t.settings)
	t.hidden = e.newName("hush") + "."
	e.execf("UPDATE %s SET secret = '%s' WHERE id = 5", t, t.hidden)
}

// changeKeySetting chooses a unique index that the topic is not keyed by.
func changeKeySetting(e *event) {
	e.table = e.users
	t, was := e.table, e.table.settings.Key
	e.beginStopped()
	if len(was) < 2 {
		t.settings.Key = []string{"id", "note"}
	} else {
		t.settings.Key = []string{"id"}
	}
	e.undo = func() {
		t.settings.Key = was
		e.restart()
	}
}

func changeFormat(e *event) {
	e.beginStopped()
	use := func(format string) {
		e.format = format
		e.useFormat(format)
	}
	was := e.format
	use(map[string]string{"avro": "debezium-avro", "debezium-avro": "avro", "debezium-json": "avro"}[was])
	e.undo = func() {
		use(was)
		e.restart()
	}
}
