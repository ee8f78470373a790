package tables

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/source"
)

// Options are the settings that decide a table's life.
type Options struct {
	Selection selection.Options
	// PerTable says that each table has a sequence of its own. The watermark is then unused.
	PerTable bool
	// SkipSnapshot, FromEarliest and SnapshotOnGap are as in producer.Config.
	SkipSnapshot, FromEarliest, SnapshotOnGap bool
}

// Plan is the planned state of one pipeline. Only one goroutine may change it.
type Plan struct {
	opts     Options
	db       source.Database
	selector *selection.Selector

	// pipeline may be changed only through edit.
	pipeline offsets.Pipeline
	tables   []*Table
	// unflushed is what has changed since the last Flush.
	unflushed        Changes
	flushedWatermark source.Position
	// violation is the first transition that was not allowed.
	violation error

	// captured is the source's last listing.
	captured []source.Table
	// nearHandover are the tables that have a handover ahead.
	nearHandover []*Table
	// carried has the table of each ID in pipeline.Ends.
	carried  map[string]*Table
	diverged bool
	// grouping changes whenever a table may have joined or left a Lane.
	grouping int
	// refreshes counts the finished ones, and wantsRefresh asks for the next at once.
	refreshes    int
	wantsRefresh bool
}

// New returns the plan of a pipeline that has no state yet, and begins at a position.
func New(opts Options, db source.Database, watermark source.Position, mark source.Mark) *Plan {
	return Restore(opts, db, &offsets.State{Pipeline: offsets.Pipeline{PerTable: opts.PerTable, Watermark: watermark, Mark: mark}})
}

// Restore returns the plan that goes on from a stored state.
func Restore(opts Options, db source.Database, stored *offsets.State) *Plan {
	p := &Plan{
		opts: opts, db: db, selector: selection.New(opts.Selection, db),
		pipeline: stored.Pipeline, flushedWatermark: stored.Pipeline.Watermark, carried: map[string]*Table{}, wantsRefresh: true,
	}
	p.pipeline.Ends = map[string]offsets.Ends{}
	for _, record := range stored.Tables {
		t := &Table{plan: p, record: record, flushed: checkpointOf(&record)}
		t.Topic().SetEnds(stored.EndsOf(&record))
		t.Routes().foldEnds(stored.Pipeline)
		p.tables = append(p.tables, t)
	}
	return p
}

// edit returns the pipeline's record for a change.
func (p *Plan) edit() *offsets.Pipeline {
	p.unflushed.PipelineEdited = true
	return &p.pipeline
}

// Pipeline returns the pipeline's record, which must not be changed.
func (p *Plan) Pipeline() offsets.Pipeline { return p.pipeline }

// Tables returns every table that has a record. The slice must not be changed.
func (p *Plan) Tables() []*Table { return p.tables }

// TableWithID returns the table that has an ID.
func (p *Plan) TableWithID(id string) (*Table, error) {
	i := slices.IndexFunc(p.tables, func(t *Table) bool { return t.ID() == id })
	if i < 0 {
		return nil, fmt.Errorf("no table is published to topic %q", id)
	}
	return p.tables[i], nil
}

// Database returns what the source is connected to.
func (p *Plan) Database() source.Database { return p.db }

// PerTable reports whether each table has a sequence of its own.
func (p *Plan) PerTable() bool { return p.opts.PerTable }

// Selector returns what applies the settings to the tables.
func (p *Plan) Selector() *selection.Selector { return p.selector }

// Watermark returns the position of every table that has none of its own.
func (p *Plan) Watermark() source.Position { return p.pipeline.Watermark }

// Claim records the process that runs the pipeline, and the database that it reads.
func (p *Plan) Claim(owner string) {
	pipeline := p.edit()
	// A login that cannot see the lineage must not erase it.
	lineage := cmp.Or(p.db.Lineage, pipeline.Source.Lineage)
	pipeline.Owner = owner
	pipeline.Source = offsets.Identity{Connector: p.db.Connector, Database: p.db.Name, Lineage: lineage}
}

// SetSideSchemas records the schemas of the heartbeat or transaction topic.
func (p *Plan) SetSideSchemas(topic string, schemas offsets.Schemas) {
	pipeline := p.edit()
	if pipeline.SideSchemas == nil {
		pipeline.SideSchemas = map[string]offsets.Schemas{}
	}
	pipeline.SideSchemas[topic] = schemas
}

// ForgetSideSchemas is for a side topic that no longer has records.
func (p *Plan) ForgetSideSchemas(topic string) { delete(p.edit().SideSchemas, topic) }

// RefreshSoon asks for a refresh before the next batch.
func (p *Plan) RefreshSoon() { p.wantsRefresh = true }

// WantsRefresh reports whether a refresh has been asked for.
func (p *Plan) WantsRefresh() bool { return p.wantsRefresh }

// SkipRefresh gives up a refresh that cannot be finished just now.
func (p *Plan) SkipRefresh() { p.wantsRefresh = false }

// FinishRefresh notes that every table now has a feed, or has left the watermark.
func (p *Plan) FinishRefresh() {
	p.refreshes++
	p.wantsRefresh = false
}

// Refreshes counts the refreshes that were finished.
func (p *Plan) Refreshes() int { return p.refreshes }
