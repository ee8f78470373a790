package tables_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/fence"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// pipeline drives a plan as the producer does, between a database and a Kafka in miniature.
type pipeline struct {
	db   *database
	opts tables.Options
	info source.Database

	plan *tables.Plan
	// sent are the events of the open transaction.
	sent []event
	// inFlight are the fences that have been set and are not known yet.
	inFlight []func()
	// scanning has the tables whose scans are under way.
	scanning map[*tables.Table]bool
	requests int64

	// stored and topics are what Kafka has committed.
	storedPipeline offsets.Pipeline
	stored         map[*tables.Table][]byte
	topics         map[string]map[int]event
}

type event struct {
	topic      string
	position   schema.Position
	key, value int
}

const partitions = 2

var errLocked = fault.Holdf("it cannot be read")

// start begins a session from what is committed.
func (p *pipeline) start() {
	p.sent, p.inFlight = nil, nil
	p.scanning = map[*tables.Table]bool{}
	if p.storedPipeline.Owner == "" {
		watermark := p.db.now()
		if p.opts.PerTable {
			watermark = source.Position{}
		}
		p.plan = tables.New(p.opts, p.info, watermark, p.db.history)
	} else {
		state := &offsets.State{Pipeline: roundTrip(p.storedPipeline)}
		for _, value := range p.stored {
			state.Tables = append(state.Tables, decode[offsets.Table](value))
		}
		slices.SortFunc(state.Tables, func(a, b offsets.Table) int { return strings.Compare(a.ID(), b.ID()) })
		p.plan = tables.Restore(p.opts, p.info, state)
		p.stored = map[*tables.Table][]byte{}
		for i, t := range p.plan.Tables() {
			p.stored[t] = encode(state.Tables[i])
		}
	}
	p.plan.Requests().Resume("requests", p.requests, offsets.Fingerprint{})
	p.plan.Claim("owner")
}

func encode[T offsets.Table | offsets.Pipeline](record T) []byte {
	value, err := json.Marshal(record)
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T offsets.Table | offsets.Pipeline](value []byte) (record T) {
	if err := json.Unmarshal(value, &record); err != nil {
		panic(err)
	}
	return record
}

func roundTrip(record offsets.Pipeline) offsets.Pipeline {
	return decode[offsets.Pipeline](encode(record))
}

// commit stores what the plan says has changed, and fails if that is not all, or if an event is out of order.
func (p *pipeline) commit() ([]tables.Notice, error) {
	if !p.plan.Changed() && len(p.sent) > 0 {
		return nil, errors.New("events were sent without a change to the plan")
	}
	changes, err := p.plan.Flush()
	if err != nil {
		return nil, err
	}
	for _, t := range changes.Removed {
		delete(p.stored, t)
	}
	for _, t := range changes.Edited {
		p.stored[t] = encode(t.Record())
	}
	if changes.PipelineEdited || len(changes.Edited)+len(changes.Removed) > 0 {
		p.storedPipeline = roundTrip(p.plan.Pipeline())
	}
	for _, t := range p.plan.Tables() {
		if !bytes.Equal(p.stored[t], encode(t.Record())) {
			return nil, fmt.Errorf("the record of %s has changed unnoticed", t.Name())
		}
		if state := t.Stream().State(); p.scanning[t] != (state == tables.AwaitingLoad) {
			return nil, fmt.Errorf("%s is %s, but a scan of it is under way: %t", t.Name(), state, p.scanning[t])
		}
	}
	if !bytes.Equal(encode(p.storedPipeline), encode(p.plan.Pipeline())) || len(p.stored) != p.storedPipeline.Tables {
		return nil, errors.New("the pipeline's record has changed unnoticed")
	}
	for _, e := range p.sent {
		if last := p.topics[e.topic][e.key]; e.position <= last.position {
			return nil, fmt.Errorf("in %s, key %d has position %s after %s", e.topic, e.key, e.position, last.position)
		}
		p.topics[e.topic][e.key] = e
	}
	p.sent = nil
	return changes.Notices, nil
}

func (p *pipeline) send(t *tables.Table, at source.Position, part schema.Part, key, value int) {
	position := schema.Position(schema.AppendPosition(nil, t.Generation(), &at, 1, part))
	p.sent = append(p.sent, event{topic: t.ID(), position: position, key: key, value: value})
	t.Topic().Grow(int32(key%partitions), offsets.End{Count: 1}, 1)
}

// rowsIn returns the table that a topic's events make.
func (p *pipeline) rowsIn(topic string) map[int]int {
	rows := map[int]int{}
	for key, e := range p.topics[topic] {
		apply(rows, key, e.value)
	}
	return rows
}

// confirm reports whether the database has the plan's history, as every read of a source does.
func (p *pipeline) confirm() bool {
	if p.opts.PerTable || p.plan.History().Mark() == p.db.history {
		return true
	}
	p.plan.History().Diverge(source.Errorf(source.ErrDiverged, "the database was restored"))
	return false
}

// refresh carries out a request, if there is one. The table with some name gets no feed.
func (p *pipeline) refresh(request *offsets.Request, unbindable, throttled string) {
	if request != nil && (request.Action == offsets.Pause || request.Action == offsets.Resume) {
		p.apply(request, tables.Heads{})
		request = nil
	}
	history := p.plan.History()
	switch {
	case p.confirm():
		history.Confirm()
	case request == nil && !history.MayAdoptUnasked():
		p.plan.SkipRefresh()
		return
	default:
		history.Adopt(p.db.now(), p.db.history)
	}
	p.plan.Catalog().Update(p.db.list())
	heads := tables.Heads{Shared: p.db.now()}
	if p.opts.PerTable {
		heads.ByCapture = map[string]source.Bound{}
		for _, t := range p.plan.Catalog().MayStart(cmp.Or(request, &offsets.Request{}).Topics) {
			heads.ByCapture[t.Origin().Captures[0].ID] = source.Bound{End: p.db.now(), Memo: p.db.originOf(t).memo()}
		}
	}
	if request != nil {
		p.apply(request, heads)
	}
	chosen := p.plan.Catalog().ChooseCaptures(heads, time.Time{})
	p.plan.DropSeams()
	for _, c := range chosen {
		p.verify(c.Table)
		if c.Table.Stream().NeedsFeed(c.Capture) {
			p.bind(c, c.Table.Origin().Name == unbindable, c.Table.Origin().Name == throttled)
		}
	}
	p.plan.FinishRefresh()
}

func (p *pipeline) apply(request *offsets.Request, heads tables.Heads) {
	p.plan.Requests().Finish(p.requests, offsets.Fingerprint{}, p.plan.Requests().Apply(*request, heads))
	p.requests++
}

func (p *pipeline) verify(t *tables.Table) {
	if t.Record().Ends == nil {
		t.Topic().SetEnds(offsets.Ends{})
		t.SetDefinition(&offsets.Definition{})
	}
	if t.Topic().CopyApproved() {
		t.Topic().MoveToCopy("copy", t.Topic().Ends())
		t.Topic().DropApproval()
	}
	if !p.isVerified(t) {
		t.SetTraces(map[string]string{"": strings.Repeat("x", p.db.originOf(t).trace)})
		t.Doubt().RaiseAnew("it has a new trace")
	}
}

func (p *pipeline) isVerified(t *tables.Table) bool {
	return len(t.Record().Traces[""]) == p.db.originOf(t).trace
}

func (p *pipeline) bind(c tables.Choice, fails, throttled bool) {
	t := c.Table
	t.Stream().Stop()
	draft := t.Stream().Draft()
	record, events := &draft.Record, p.topics[t.ID()]
	if record.TopicID == "" && len(events) == 0 {
		draft.ForgetPins()
	}
	f, err := feed.NewFactory(feed.Options{}, p.info).New(t.Origin(), c.Capture, t.Settings(), record)
	if err == nil {
		err = f.PinFilter(record)
	}
	if fails || err != nil {
		t.Stream().Hold(cmp.Or(err, errLocked))
		return
	}
	if record.TopicID == "" {
		for _, e := range events {
			draft.RiseAbove(e.position.Generation())
		}
	}
	if len(events) > 0 && record.ValueSchemaID == 0 && record.Seam == nil {
		draft.Adopt()
	}
	if events == nil && throttled {
		t.Stream().AwaitTopic("its topic is being created")
		return
	}
	if events == nil {
		p.topics[t.ID()] = map[int]event{}
	}
	record.TopicID, record.Partitions = cmp.Or(record.TopicID, "original"), partitions
	record.Fields = codec.FieldNames(f.Capture.Columns, record.Fields)
	f.ValueID = len(f.Capture.Columns)
	f.PinSchemas(record)
	t.Stream().Bind(draft, f)
}

// stream publishes one batch of a lane. It ends inside a commit if cut is set, and the table with some name fails.
func (p *pipeline) stream(lane *tables.Lane, cut bool, failing string) {
	poll := lane.NextPoll()
	end := cmp.Or(poll.Until, p.db.now())
	if cut {
		end = source.NewPosition(end.Commit(), []byte{1})
	}
	if !poll.After.Before(end) {
		return
	}
	p.plan.History().Extend(p.db.history)
	var counts *offsets.Counts
	if cut {
		counts = &offsets.Counts{Total: int64(1 + len(lane.Cuts())), ByTopic: map[string]int64{}}
	}
	var failures []tables.Failure
	for i, t := range lane.Members() {
		from := poll.Cursors[i].After
		if cause := p.faultOf(t, failing); cause != nil {
			failures = append(failures, tables.Failure{Table: t, At: from, Cause: cause})
		} else {
			p.sendChanges(t, from, end)
		}
	}
	lane.Advance(end, counts, failures)
}

func (p *pipeline) faultOf(t *tables.Table, failing string) error {
	origin := p.db.originOf(t)
	if origin == nil {
		return fault.Gapf("the table is gone")
	}
	// In a sequence, only the memo shows a gap. Without one, the position was chosen and misses nothing.
	memo := t.Record().Memo
	cleanupShows := !p.opts.PerTable || memo != "" && memo != origin.memo()
	switch {
	case cleanupShows && t.Position().Before(commitAt(origin.cleaned)):
		return fault.Gapf("cleanup has removed changes")
	case origin.Name == failing:
		return errLocked
	}
	return nil
}

func (p *pipeline) sendChanges(t *tables.Table, after, until source.Position) {
	for _, c := range p.db.originOf(t).changesBetween(after, until) {
		if !p.matches(t, t.Record().Where, c.key) {
			continue
		}
		p.send(t, c.at, schema.PartChange, c.key, c.value)
		t.Pass().NoteChange(&source.Change{Position: c.at, CommitTime: timeOf(c.at)}, timeOf(c.at))
	}
}

func timeOf(at source.Position) time.Time { return time.Unix(int64(at.Commit()[0]), 0) }

// streamSequences gives each table one page. The table with some name fails in it.
func (p *pipeline) streamSequences(failing string) {
	for _, t := range p.plan.MainLane().Members() {
		bound := source.Bound{End: p.db.now(), Memo: p.db.originOf(t).memo(), Fault: p.faultOf(t, "")}
		switch {
		case !t.Sequence().TakeBound(bound, timeOf(bound.End)):
		case t.Origin().Name == failing:
			t.Sequence().HoldAt(t.Position(), errLocked)
		default:
			p.sendChanges(t, t.Position(), bound.End)
			t.Sequence().Advance(bound.End, bound.Memo)
		}
	}
}

// mayRead reports whether a table's load, or a repair, may read its rows now.
func (p *pipeline) mayRead(t *tables.Table) bool {
	if t.Feed() == nil || p.db.originOf(t) == nil || p.plan.Watermark().InsideCommit() || !p.confirm() {
		return false
	}
	return t.Stream().State() == tables.AwaitingLoad || t.Stream().InStep()
}

// load takes the next step of a table's load.
func (p *pipeline) load(t *tables.Table) {
	load := t.Load()
	if load.State() == tables.NoLoad || !p.mayRead(t) {
		return
	}
	if load.NeedsBase() {
		load.SetBase(nil)
	}
	load.LiftHold()
	rows := p.db.originOf(t).rows
	switch load.State() {
	case tables.Reading, tables.Backfilling:
		load.SetStoredRows(int64(len(rows)))
		p.readRows(t, rows)
	case tables.Checking:
		load.FinishCheck(int64(len(rows)))
	case tables.Sweeping:
		p.sweep(t, p.filteredRows(t))
	case tables.Repairing:
		p.repair(t, int(load.Record().Repair[0][0]))
		load.FinishRepair(1)
	default:
		load.MoveOn()
	}
}

// readRows publishes two rows. A table without a key makes its stream wait first, and cannot resume.
func (p *pipeline) readRows(t *tables.Table, rows map[int]int) {
	load, scans := t.Load(), t.Feed().PageBy == nil
	switch record := load.Record(); {
	case scans && t.Stream().State() == tables.AwaitingLoad:
	case scans && record.Rows > 0:
		load.Restart("the load starts over")
		return
	case scans:
		load.MakeStreamWait()
		p.scanning[t] = true
		load.BeginAttempt(func() { delete(p.scanning, t) })
		return
	}
	from := load.Record().Ranges[0]
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(key int) bool {
		return strconv.Itoa(key) <= from.After || from.Until != "" && strconv.Itoa(key) > from.Until
	})
	if scans {
		keys = keys[min(len(keys), int(load.Record().Rows)):]
	}
	chunk := source.Chunk{Visited: min(2, len(keys)), Done: len(keys) <= 2}
	for _, key := range keys[:chunk.Visited] {
		if p.isLoaded(t, key) {
			p.send(t, t.Position(), schema.PartLoadedRow, key, rows[key])
		}
		chunk.Next = strconv.Itoa(key)
	}
	if !scans {
		load.TakeChunk(from, chunk)
		return
	}
	load.TakeScanned(chunk)
	if chunk.Done && t.Pass().UnderWay() {
		t.Pass().SetEnded(timeOf(p.db.now()))
	}
}

func (p *pipeline) sweep(t *tables.Table, rows map[int]int) {
	load := t.Load().Record()
	for key, e := range p.topics[t.ID()] {
		suspect := key%partitions == load.Swept && e.value != 0 && e.position.Generation() < load.Generation
		if suspect && rows[key] == 0 && p.matches(t, load.Only, key) {
			p.send(t, t.Position(), schema.PartSweptKey, key, 0)
		}
	}
	t.Load().FinishPartition()
}

func (p *pipeline) repair(t *tables.Table, key int) {
	_ = t.Load().Repair(func() error { // which fails only if this does
		p.send(t, t.Position(), schema.PartLoadedRow, key, p.filteredRows(t)[key])
		return nil
	})
}

// setFences sets one for each doubt and each table that is to settle.
func (p *pipeline) setFences() {
	at := p.db.now()
	for _, t := range p.plan.Tables() {
		for _, waiter := range []fence.Waiter{t.Doubt(), t.Settling()} {
			if !waiter.AwaitsFence() {
				continue
			}
			ticket := waiter.Ticket()
			p.inFlight = append(p.inFlight, func() {
				if waiter.AwaitsFence() && waiter.Ticket() == ticket {
					waiter.TakeFence(at, timeOf(at))
				}
			})
		}
	}
}

func (p *pipeline) passFences() {
	for _, pass := range p.inFlight {
		pass()
	}
	p.inFlight = nil
}

// resolve judges passes, and resolves doubts. A comparison waits for the table to reach the present.
func (p *pipeline) resolve() {
	const quiet = 2 * time.Second
	for _, t := range p.plan.Tables() {
		t.Pass().Judge(timeOf(p.db.now()), quiet)
		switch {
		case !t.Doubt().Resolve() || t.Position() != p.db.now() || !p.mayRead(t):
		case maps.Equal(p.rowsIn(t.ID()), p.filteredRows(t)):
			t.Doubt().Dismiss()
		default:
			t.Doubt().Raise(offsets.DoubtStale, "it differs from its topic")
		}
	}
}
