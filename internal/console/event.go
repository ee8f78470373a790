package console

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

const (
	// cardBytes and lineBytes are how much of a value is shown in an event's card, and in its line.
	cardBytes, lineBytes = 1000, 48
	// pageBytes limits the records of one page.
	pageBytes = 4 << 20
	// mostUnchanged is how many unchanged columns a card has before it folds them away.
	mostUnchanged = 12
)

type eventView struct {
	Badge badge
	Time  time.Time
	// Row and Transaction are zero for an event that has no key, or is in no transaction.
	Table, Row, Transaction link
	Topic                   string
	Partition               int32
	Offset                  int64
	Generation              uint32
	// Damage says why the record cannot be read.
	Damage              string
	HasBefore, HasAfter bool
	Fields, Folded      []fieldView
}

// fieldView is one column of an event. Before or After is nil if the event lacks that image.
type fieldView struct {
	Name           string
	InKey, Changed bool
	Before, After  *cell
}

// summary returns the few fields that an event's line has room for.
func (e eventView) summary() cards[fieldView] {
	const most = 4
	fields := slices.DeleteFunc(slices.Concat(e.Fields, e.Folded), func(f fieldView) bool {
		return f.InKey || e.HasBefore && e.HasAfter && !f.Changed
	})
	return cards[fieldView]{Shown: fields[:min(most, len(fields))], More: max(0, len(fields)-most)}
}

// viewer makes the views of one page's events.
type viewer struct {
	*lookup.Pipeline
	valueBytes int
	keyColumns map[*offsets.Table][]schema.Column
}

func newViewer(p *lookup.Pipeline, valueBytes int) *viewer {
	return &viewer{Pipeline: p, valueBytes: valueBytes, keyColumns: map[*offsets.Table][]schema.Column{}}
}

// newestFirst returns the views of a window's events.
func (v *viewer) newestFirst(ctx context.Context, window *lookup.Window) (events []eventView, _ error) {
	for _, hit := range slices.Backward(window.Hits) {
		event, err := v.view(ctx, hit)
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

func (v *viewer) view(ctx context.Context, hit lookup.Hit) (eventView, error) {
	record := hit.Record
	e := eventView{
		Time: record.Timestamp.UTC(), Table: link{hit.Table.Name, tableURL(v.Name, v.State, hit.Table)},
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, Generation: codec.GenerationOf(record),
	}
	describe := v.describeChange
	if hit.Table.IsOutbox() {
		describe = v.describeMessage
	}
	err := describe(ctx, &e, hit)
	if errors.Is(err, schema.ErrForeign) || errors.Is(err, schema.ErrNotFound) {
		e.Badge, e.Damage = badge{Text: "damaged", Tone: bad}, sentence("this record cannot be read: "+err.Error())
		return e, nil
	}
	return e, err
}

func (v *viewer) describeChange(ctx context.Context, e *eventView, hit lookup.Hit) error {
	m, err := v.Decode(ctx, hit)
	if err != nil {
		return err
	}
	e.Badge, e.Time = operationBadge(m.Op), m.Source.CommitTime
	e.HasBefore, e.HasAfter = m.Before != nil, m.After != nil
	// A load's events have the LSN at which it was made, but are no part of that transaction.
	if m.Source.ChangeLSN != "" {
		e.Transaction.Text = m.Source.CommitLSN
		if !v.State.Pipeline.PerTable {
			e.Transaction.URL = address("transaction", "pipeline", v.Name, "lsn", m.Source.CommitLSN)
		}
	}
	e.Fields = v.fieldsOf(m, hidingOf(hit.Table))
	unchanged := func(f fieldView) bool { return !f.Changed && !f.InKey }
	if e.HasBefore && e.HasAfter && len(e.Fields)-len(m.Changed) > mostUnchanged {
		e.Folded = slices.DeleteFunc(slices.Clone(e.Fields), func(f fieldView) bool { return !unchanged(f) })
		e.Fields = slices.DeleteFunc(e.Fields, unchanged)
	}
	e.Row, err = v.rowLink(ctx, hit.Table, m.Key)
	return err
}

func operationBadge(op source.Op) badge {
	switch op {
	case source.Create:
		return badge{Text: "insert", Tone: good}
	case source.Update:
		return badge{Text: "update", Tone: busy}
	case source.Delete:
		return badge{Text: "delete", Tone: bad}
	default:
		return badge{Text: "read", Tone: plain}
	}
}

func (v *viewer) fieldsOf(m *schema.Message, hidden hiding) []fieldView {
	fields := make([]fieldView, len(m.Columns))
	for i, column := range m.Columns {
		f, shown := &fields[i], excerpt{length: v.valueBytes}
		f.Name, f.InKey = column.Name, hasColumn(m.KeyColumns, column.Name)
		if m.Before != nil && m.After != nil {
			f.Changed, shown = slices.Contains(m.Changed, i), excerptOf(m.Before[i].Bytes, m.After[i].Bytes, v.valueBytes)
		}
		if m.Before != nil {
			f.Before = hidden.cellOf(column, m.Before[i], shown)
		}
		if m.After != nil {
			f.After = hidden.cellOf(column, m.After[i], shown)
		}
	}
	return fields
}

func hasColumn(columns []schema.Column, name string) bool {
	return slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Name == name })
}

func (v *viewer) rowLink(ctx context.Context, table *offsets.Table, key source.Row) (_ link, err error) {
	if key == nil {
		return link{}, nil
	}
	if v.keyColumns[table] == nil {
		v.keyColumns[table], err = v.KeyColumns(ctx, table)
	}
	columns := v.keyColumns[table]
	if err != nil || len(columns) != len(key) {
		return link{}, err
	}
	texts := lookup.Texts(columns, key)
	return link{keyText(columns, texts), rowURL(v.Name, v.State, table, texts)}, nil
}

func keyText(columns []schema.Column, texts []string) string {
	terms := make([]string, len(columns))
	for i, column := range columns {
		terms[i] = column.Name + "=" + texts[i]
	}
	return strings.Join(terms, ", ")
}

// rowURL takes the key's values in the order of its columns, as the form sends them.
func rowURL(pipeline string, state *offsets.State, t *offsets.Table, texts []string) string {
	return "row" + strings.TrimPrefix(tableURL(pipeline, state, t), "table") + "&" + url.Values{"key": texts}.Encode()
}

func (v *viewer) describeMessage(ctx context.Context, e *eventView, hit lookup.Hit) error {
	key, value, err := v.Decoder.MessageText(ctx, hit.Record, hit.Table.Outbox)
	if err != nil {
		return err
	}
	field := func(name string, text []byte) fieldView {
		value := source.Value{Bytes: text}
		if text != nil {
			value.State = source.Present
		}
		return fieldView{Name: name, After: cellOf(schema.Column{Column: source.Column{Kind: source.Text}}, value, excerpt{length: v.valueBytes})}
	}
	e.Badge, e.HasAfter = badge{Text: "send", Tone: good}, true
	e.Fields = []fieldView{field("topic", []byte(e.Topic)), field("id", codec.MessageIDOf(hit.Record)), field("key", key), field("value", value)}
	return nil
}

// sentence turns an error's or a note's text into one.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	isWord := first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == ""
	// A table's name keeps its case.
	if isWord {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

func sentences(texts []string) []string {
	made := make([]string, len(texts))
	for i, text := range texts {
		made[i] = sentence(text)
	}
	return made
}
