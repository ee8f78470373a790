package tables_test

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// world runs the commands of which scenarios and the model test's runs are made.
type world struct {
	db       *database
	pipeline *pipeline
	// filters has the `where` of some tables, for the next start.
	filters map[string]string
}

func newWorld() *world {
	db := &database{head: 1, history: "h"}
	return &world{db: db, filters: map[string]string{}, pipeline: &pipeline{db: db, stored: map[*tables.Table][]byte{}, topics: map[string]map[int]event{}}}
}

// command is one line, such as "write orders 1 2": a verb, often a table, and further words.
type command struct {
	verb  string
	words []string
}

func parseCommand(line string) command {
	words := strings.Fields(line)
	return command{verb: words[0], words: words[1:]}
}

func (c command) has(word string) bool { return slices.Contains(c.words, word) }

// word returns "" beyond the last.
func (c command) word(i int) string { return append(c.words[min(i, len(c.words)):], "")[0] }

// option returns the value of a word such as fail=orders.
func (c command) option(name string) string {
	for _, word := range c.words {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return ""
}

func (c command) numbers() (numbers []int) {
	for _, word := range c.words {
		if n, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// do carries a command out, without committing. It reports false for one that it does not know.
func (w *world) do(c command) bool {
	return w.changeDatabase(c) || w.takeStep(c) || w.tellTable(c)
}

func (w *world) changeDatabase(c command) bool {
	db, t := w.db, w.db.table(c.word(0))
	start := db.now()
	if w.pipeline.opts.PerTable {
		start = commitAt(0)
	}
	switch c.verb {
	case "source": // [sequences] [rows-lag], before all else
		w.pipeline.opts.PerTable, w.pipeline.info.RowsLag = c.has("sequences"), c.has("rows-lag")
	case "create": // TABLE [keyless] [droppable-key]
		var keys []source.Key
		if !c.has("keyless") {
			keys = []source.Key{{Columns: []string{"id"}, Ordered: true, Protected: !c.has("droppable-key")}}
		}
		db.create(c.word(0), start, keys)
	case "tick": // a commit to some other table
		db.head++
	case "write", "delete": // TABLE KEY...
		db.commit(t, c.numbers(), c.verb == "delete")
	case "cleanup": // TABLE
		t.cleaned = db.head
		for i := range t.Captures {
			t.Captures[i].Start = start
		}
	case "tamper": // TABLE [harmlessly]: an operation that leaves a trace, but no change rows
		t.trace++
		if !c.has("harmlessly") {
			t.changeUnseen()
		}
	case "recapture": // TABLE COLUMN...
		db.recapture(t, start, c.words[1:])
	case "drop-oldest-capture": // TABLE
		t.Captures = t.Captures[1:]
	case "rename": // TABLE NAME
		t.Name = c.word(1)
	case "hide": // TABLE, from the login
		t.Schema, t.Name = "", ""
		t.Captures[0].Fault = fault.Holdf("the login cannot see its table")
	case "drop": // TABLE
		db.tables = slices.DeleteFunc(db.tables, func(other *sourceTable) bool { return other == t })
	case "restore": // COMMIT
		db.restore(byte(c.numbers()[0]))
	case "undo-restore": // --source was only wrong
		db.history = db.history[:len(db.history)-1]
	default:
		return false
	}
	return true
}

func (w *world) takeStep(c command) bool {
	p := w.pipeline
	switch c.verb {
	case "start": // [no-snapshot] [from-earliest] [on-gap-snapshot] [tables=A,B] [exclude=A,B] [topic=TABLE:TOPIC] [share=TABLE:TOPIC[:ORIGIN]] [pin=TABLE:CAPTURE] [outbox=TABLE] [old-rows]
		w.configure(c)
		p.start()
	case "filter": // TABLE [CONDITION], from the next start on
		w.filters[c.word(0)] = c.word(1)
	case "lose-state":
		p.storedPipeline, p.stored = offsets.Pipeline{}, map[*tables.Table][]byte{}
		p.start()
	case "refresh": // [fail=TABLE] [throttle=TABLE]
		p.refresh(nil, c.option("fail"), c.option("throttle"))
	case "request": // ACTION TABLE [TO or CONDITION]
		request := offsets.Request{Action: offsets.Action(c.word(0)), Topics: []string{c.word(1)}, To: c.word(2), Where: c.word(2)}
		if t := w.table(c.word(1)); t != nil {
			request.Topics[0] = t.ID()
		}
		p.refresh(&request, "", "")
	case "stream", "catch-up": // [cut] [fail=TABLE]
		w.stream(c)
	case "set-fences":
		p.setFences()
	case "pass-fences":
		p.passFences()
	case "fence":
		p.setFences()
		p.passFences()
	case "resolve":
		p.resolve()
	case "side-schemas": // TOPIC [forget]
		p.plan.SetSideSchemas(c.word(0), offsets.Schemas{Inherited: "namespace"})
		if c.has("forget") {
			p.plan.ForgetSideSchemas(c.word(0))
		}
	case "take-over": // from a connector that had published all tables up to the present
		w.takeOver()
	default:
		return false
	}
	return true
}

func (w *world) configure(c command) {
	p := w.pipeline
	p.info.Name, p.info.CommitBytes, p.info.RowBytes = "shop", 1, 1
	p.info.Advice = source.Advice{Start: "check the capture job", Retention: "keep changes for longer"}
	p.opts.SkipSnapshot, p.opts.FromEarliest, p.opts.SnapshotOnGap = c.has("no-snapshot"), c.has("from-earliest"), c.has("on-gap-snapshot")
	p.opts.Selection = selection.Options{Pipeline: "p", TopicPrefix: "p", TableSettings: map[string]selection.TableSettings{}}
	if names := c.option("tables"); names != "" {
		p.opts.Selection.Tables = strings.Split(names, ",")
	}
	p.opts.Selection.ExcludeTables = strings.FieldsFunc(c.option("exclude"), func(r rune) bool { return r == ',' })
	p.info.Filters = !p.opts.PerTable
	for table, where := range w.filters {
		p.opts.Selection.TableSettings[table] = selection.TableSettings{Where: where}
	}
	if table, topic, ok := strings.Cut(c.option("topic"), ":"); ok {
		p.opts.Selection.TableSettings[table] = selection.TableSettings{Topic: topic}
	}
	if table, place, ok := strings.Cut(c.option("share"), ":"); ok {
		topic, origin, _ := strings.Cut(place, ":")
		p.opts.Selection.TableSettings[table] = selection.TableSettings{Topic: topic, SharedTopic: new(true), Origin: origin}
	}
	if table := c.option("outbox"); table != "" {
		outbox := &schema.Outbox{ID: "id", Key: "id", Payload: "id", RouteBy: "id", OldRows: c.has("old-rows")}
		p.opts.Selection.TableSettings[table] = selection.TableSettings{Outbox: outbox}
	}
	if table, capture, ok := strings.Cut(c.option("pin"), ":"); ok {
		p.opts.Selection.TableSettings[table] = selection.TableSettings{CaptureInstance: capture}
	}
}

func (w *world) stream(c command) {
	p := w.pipeline
	switch {
	case p.plan.Refreshes() == 0 || p.plan.History().Diverged() || !p.confirm():
	case p.opts.PerTable:
		p.streamSequences(c.option("fail"))
	case c.verb == "stream":
		p.stream(p.plan.MainLane(), c.has("cut"), c.option("fail"))
	case len(p.plan.CatchUpLane().Members()) > 0:
		p.stream(p.plan.CatchUpLane(), c.has("cut"), c.option("fail"))
	}
}

func (w *world) takeOver() {
	plan := w.pipeline.plan
	plan.InheritTransactions(map[int32]offsets.TransactionRecord{0: {Commit: w.db.now()}})
	for _, t := range plan.Catalog().Update(w.db.list()).Added {
		seam := &offsets.Seam{From: plan.Watermark(), Until: w.db.now()}
		t.Stream().Inherit(&t.Origin().Captures[0], tables.Inheritance{TopicID: "connector's", Seam: seam}, time.Time{})
	}
}

// tellTable does nothing for a table that has no record yet.
func (w *world) tellTable(c command) bool {
	p := w.pipeline
	tell, known := map[string]func(*tables.Table){
		"load":         p.load,
		"load-fails":   w.failLoad,
		"split":        func(t *tables.Table) { w.split(t, c.word(1)) }, // TABLE KEY
		"repair":       func(t *tables.Table) { w.repair(t, c.numbers()[0]) },
		"miss-changes": func(t *tables.Table) { t.Stream().Hold(source.Errorf(source.ErrMissed, "capture was paused")) },
		"doubt-key":    func(t *tables.Table) { t.Doubt().RaiseKey() },
		"distrust":     func(t *tables.Table) { t.Doubt().Raise(offsets.DoubtStale, "a type has changed") },
		"queue-sweep":  func(t *tables.Table) { t.Load().QueueSweep() },
		"row-ahead":    func(t *tables.Table) { t.Settling().NoteRowAhead() },
		"renew-feed":   func(t *tables.Table) { t.Stream().RenewFeed() },
		"fold-ends":    func(t *tables.Table) { t.Topic().FoldEnds() },
		"note":         func(t *tables.Table) { t.SetNotes(c.words[1:]) },
		"omit":         func(t *tables.Table) { t.CountOmitted(1) },
		"plain-topic":  func(t *tables.Table) { t.Topic().UsePlainAlternative() },
		"need-route":   func(t *tables.Table) { t.Stream().Hold(&feed.RouteNeeded{Topic: c.word(1)}) }, // TABLE TOPIC
		"add-route":    func(t *tables.Table) { t.Routes().Pin(c.word(1), kafka.Topic{ID: "original", Partitions: 1}) },
	}[c.verb]
	if t := w.table(c.word(0)); known && t != nil {
		tell(t)
	}
	return known
}

func (w *world) table(name string) *tables.Table {
	for _, t := range w.pipeline.plan.Tables() {
		if t.Name() == "dbo."+name && !strings.HasPrefix(t.TopicName(), offsets.NoTopic("")) {
			return t
		}
	}
	return nil
}

// failLoad fails the last of the load's ranges, if it has any.
func (w *world) failLoad(t *tables.Table) {
	if t.Load().State() == tables.NoLoad || !w.pipeline.mayRead(t) {
		return
	}
	if ranges := t.Load().Record().Ranges; len(ranges) > 0 {
		t.Load().PutFirst(ranges[len(ranges)-1])
	}
	t.Load().EndAttempt()
	t.Load().Hold(errLocked)
}

func (w *world) split(t *tables.Table, key string) {
	ranges := t.Load().Record().Ranges
	open := slices.IndexFunc(ranges, func(r source.Range) bool { return r.Until == "" && r.After < key })
	if t.Load().State() == tables.Reading && open >= 0 && w.pipeline.mayRead(t) {
		t.Load().Split(ranges[open], key)
	}
}

// repair queues a key that cannot be repaired at once.
func (w *world) repair(t *tables.Table, key int) {
	p := w.pipeline
	switch {
	case t.Feed() == nil || p.info.RowsLag:
	case p.mayRead(t):
		p.repair(t, key)
	case t.Feed() != nil: // mayRead may have found another history
		t.Load().QueueRepair([]byte{byte(key)})
	}
}
