package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

const (
	latestEvents = 15
	// tablePatience is how long the page waits for each of its parts that Kafka or the registry has.
	tablePatience = 5 * time.Second
)

type tableView struct {
	Record *offsets.Table
	Status status.Table
	Badge  badge
	Hold   *advice
	// Topics lists the table's topic or an outbox's, and LeftOut the columns that are not published.
	Topics, LeftOut       string
	IsOutbox, SharesTopic bool
	// Form has no inputs if the table has no key.
	Form     keyForm
	Columns  []columnView
	Versions []versionView
	Events   []eventView
	Notes    []string
	// ColumnsFault and EventsFault say why a part cannot be shown.
	ColumnsFault, EventsFault string
}

type columnView struct {
	schema.Column
	InKey bool
	Mask  string
}

type versionView struct {
	Name    string
	Columns int
	// Changes are from the version before, if there is one.
	Changes []string
}

func (c *Console) tablePage(r *http.Request) (page, error) {
	ctx, query := r.Context(), r.URL.Query()
	p, err := c.readable(ctx, query.Get("pipeline"))
	if err != nil {
		return page{}, err
	}
	i, err := tableIndex(p.State, query)
	if err != nil {
		return page{}, err
	}
	table := &p.State.Tables[i]
	view := &tableView{
		Record: table, Status: p.Tables[i], Badge: statusBadge(table.Status()), IsOutbox: table.IsOutbox(), SharesTopic: table.Share.Shared(),
		Topics: strings.Join(table.Topics(), ", "), LeftOut: strings.Join(hidingOf(table).leftOut, ", "),
	}
	if table.IsHeld() {
		view.Hold = new(adviceOnTable(table.Name, table.Hold.Reason, slices.Concat(c.cfg.Flags, []string{"--name", p.Name})))
	}
	part := func(read func(context.Context, *lookup.Pipeline) error) (fault string) {
		ctx, cancel := context.WithTimeout(ctx, tablePatience)
		defer cancel()
		reader, err := c.reading.open(ctx, p.Name, p.State)
		if err == nil {
			err = read(ctx, reader)
		}
		return faultOf(err)
	}
	if lookup.Published(table) {
		view.ColumnsFault, view.EventsFault = part(view.readColumns), part(view.readEvents)
	}
	return page{Template: "table", Data: view, Title: table.Name, Trail: trail(p.Name, link{Text: table.Name}), Live: true}, nil
}

func faultOf(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "Kafka or the schema registry does not answer. This page keeps trying."
	}
	return sentence(err.Error())
}

func (v *tableView) readColumns(ctx context.Context, p *lookup.Pipeline) error {
	table := v.Record
	if table.IsOutbox() {
		return nil
	}
	reader, err := p.Reader(table)
	if err != nil {
		return err
	}
	keys, err := reader.Keys(ctx)
	if err != nil {
		return err
	}
	v.Form = keyFormOf(link{URL: tableURL(p.Name, p.State, table)}, keys.Columns, nil)
	_, columns, err := reader.Columns(ctx, table.KeySchemaID, table.ValueSchemaID)
	if err != nil {
		return err
	}
	masks := table.Masks()
	for _, column := range columns {
		view := columnView{Column: column, InKey: hasColumn(keys.Columns, column.Name)}
		if mask, masked := masks[column.Name]; masked {
			view.Mask = maskWord(mask)
		}
		v.Columns = append(v.Columns, view)
	}
	// The registry may have lost an older schema, so the versions come last.
	versions, err := reader.Versions(ctx)
	if err != nil {
		return fmt.Errorf("the earlier schema versions cannot be read: %w", err)
	}
	for i, version := range slices.Backward(versions) {
		view := versionView{Name: version.Name, Columns: len(version.Columns)}
		if i > 0 {
			view.Changes = changesBetween(versions[i-1], version)
		}
		v.Versions = append(v.Versions, view)
	}
	return nil
}

func changesBetween(older, newer codec.Version) (changes []string) {
	declared := func(c schema.Column) string {
		if c.Nullable {
			return c.SQLType
		}
		return c.SQLType + " NOT NULL"
	}
	for _, column := range newer.Columns {
		i := slices.IndexFunc(older.Columns, func(c schema.Column) bool { return c.Name == column.Name })
		switch {
		case i < 0:
			changes = append(changes, fmt.Sprintf("Added %s, %s", column.Name, declared(column)))
		case declared(older.Columns[i]) != declared(column):
			changes = append(changes, fmt.Sprintf("Changed %s from %s to %s", column.Name, declared(older.Columns[i]), declared(column)))
		}
	}
	for _, column := range older.Columns {
		if !hasColumn(newer.Columns, column.Name) {
			changes = append(changes, "Removed "+column.Name)
		}
	}
	return changes
}

func (v *tableView) readEvents(ctx context.Context, p *lookup.Pipeline) error {
	window := &lookup.Window{Events: latestEvents, Bytes: pageBytes}
	notes, err := p.Latest(ctx, v.Record, window)
	if err != nil {
		return err
	}
	v.Notes = sentences(notes)
	v.Events, err = newViewer(p, lineBytes).newestFirst(ctx, window)
	return err
}
