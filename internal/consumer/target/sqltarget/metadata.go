package sqltarget

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// metadataSchema holds the two tables in which ctcast keeps its own records.
const metadataSchema = "ctcast"

func textColumn(name string) source.Column {
	return source.Column{Name: name, SQLType: "nvarchar(max)", Kind: source.Text}
}

func countColumn(name string) source.Column {
	return source.Column{Name: name, SQLType: "bigint", Kind: source.Int64}
}

// progressTable has a row for each replayed table. Its key is the folded, quoted name.
func progressTable() *target.Table {
	return &target.Table{
		Name: target.Name{Schema: metadataSchema, Table: "progress"},
		Key:  []int{0},
		Columns: []source.Column{
			{Name: "table_name", SQLType: "nvarchar(450)", Kind: source.Text},
			countColumn("batch"), textColumn("topic_id"), textColumn("topic"),
			textColumn("next_offsets"), textColumn("last_position"), textColumn("seen"), textColumn("known_columns"),
			textColumn("evidence"), textColumn("latest_starts"),
		},
	}
}

func loadLogTable() *target.Table {
	return &target.Table{
		Name: target.Name{Schema: metadataSchema, Table: "load_log"},
		Mode: target.Log,
		Columns: []source.Column{
			{Name: "loaded_at", SQLType: "datetime2(3)", Kind: source.DateTime, Scale: 3},
			textColumn("pipeline"), textColumn("table_name"), countColumn("batch"),
			textColumn("topic"), textColumn("next_offsets"), textColumn("last_position"), textColumn("cut"),
			countColumn("events"), countColumn("written"), countColumn("deleted"),
		},
	}
}

// knownColumns holds the folded name of each column that replay has written. Its
// value is the type that ctcast gave the column, or empty if the user made it.
type knownColumns map[string]string

// ids returns each table's key in the progress table.
func (d *database) ids(names []target.Name) ([]string, error) {
	taken := map[string]target.Name{}
	all := append([]target.Name{progressTable().Name, loadLogTable().Name}, names...)
	ids := make([]string, len(all))
	var problems []error
	for i, name := range all {
		quoted, err := d.dialect.Table(name)
		ids[i] = d.dialect.Fold(quoted)
		if other, clash := taken[ids[i]]; err == nil && clash {
			err = fmt.Errorf("it would be one table with %q", other)
		}
		if err != nil {
			problems = append(problems, shapeError("%q cannot have that name in the target: %v; give the target's tables other names", name, err))
		}
		taken[ids[i]] = name
	}
	return ids[len(all)-len(names):], errors.Join(problems...)
}

func (d *database) Progress(ctx context.Context, tables []target.Name) ([]target.Progress, error) {
	ids, err := d.ids(tables)
	if err != nil {
		return nil, err
	}
	stored := map[string]target.Progress{}
	progressName := progressTable().Name
	def, err := d.describe(ctx, d.pool, progressName)
	if err != nil {
		return nil, err
	}
	if def != nil {
		evidence := "evidence"
		if def.column(evidence) == nil { // An earlier release made the table. The next batch adds the column.
			evidence = "''"
		}
		err = Query(ctx, d.pool, func(rows *sql.Rows) error {
			id, progress, err := scanProgress(rows)
			stored[id] = progress
			return err
		}, "SELECT table_name, batch, topic_id, topic, next_offsets, last_position, seen, "+evidence+" FROM "+d.progressName())
	}
	if err != nil {
		return nil, d.explain("read "+progressName.String(), err)
	}
	progress := make([]target.Progress, len(ids))
	for i, id := range ids {
		var replayed bool
		progress[i], replayed = stored[id]
		if replayed {
			continue
		}
		if err := d.checkNotCaptured(ctx, tables[i]); err != nil {
			return nil, err
		}
	}
	return progress, nil
}

func scanProgress(rows *sql.Rows) (id string, p target.Progress, err error) {
	var offsets, seen string
	var evidence sql.NullString
	if err := rows.Scan(&id, &p.Batch, &p.TopicID, &p.Topic, &offsets, &p.Position, &seen, &evidence); err != nil {
		return id, p, err
	}
	p.Evidence = evidence.String
	if err := errors.Join(json.Unmarshal([]byte(offsets), &p.Offsets), p.Seen.UnmarshalText([]byte(seen))); err != nil {
		return id, p, fmt.Errorf("the row of %s is damaged; delete it and replay with --rebuild: %w", id, err)
	}
	return id, p, nil
}

func (d *database) progressName() string {
	quoted, _ := d.dialect.Table(progressTable().Name) // ids has checked it
	return quoted
}

// onProgress fills in a statement: its first verb is the progress table, and the
// others are the placeholders of as many arguments.
func (d *database) onProgress(format string, args ...any) string {
	parts := []any{d.progressName()}
	for i, arg := range args {
		column := textColumn("")
		if _, isCount := arg.(int64); isCount {
			column = countColumn("")
		}
		t, _ := d.dialect.TypeOf(column, false) // the table was created with these
		parts = append(parts, d.dialect.Placeholder(i+1, t))
	}
	return fmt.Sprintf(format, parts...)
}

// execProgress returns the number of rows that the statement changed.
func (b *batch) execProgress(ctx context.Context, format string, args ...any) (int64, error) {
	result, err := b.tx.ExecContext(ctx, b.db.onProgress(format, args...), args...)
	if err != nil {
		return 0, b.db.dialect.Explain(err)
	}
	return result.RowsAffected()
}

// claim locks a table's progress row until the batch ends. It fails with ErrConflict
// unless the row still holds table.from. A second replayer waits here for the first to
// commit, and then gets that error.
func (b *batch) claim(ctx context.Context, table *storedTable) error {
	id, from := table.id, table.from
	claimed, err := b.execProgress(ctx, "UPDATE %s SET batch = batch WHERE table_name = %s AND batch = %s AND topic_id = %s",
		id, from.Batch, from.TopicID)
	if err == nil && claimed == 0 && from.Same(target.Progress{}) {
		claimed, err = b.execProgress(ctx, "INSERT INTO %s (table_name, batch, topic_id, topic, next_offsets, last_position, seen, known_columns) "+
			"VALUES (%s, 0, '', '', 'null', '', '0001-01-01T00:00:00Z', '{}')", id)
	}
	switch {
	case errors.Is(err, ErrRefused), err == nil && claimed == 0:
		return target.ErrConflict
	case err != nil:
		return err
	}
	var known string
	var latest sql.NullString
	row := b.tx.QueryRowContext(ctx, b.db.onProgress("SELECT known_columns, latest_starts FROM %s WHERE table_name = %s", id), id)
	if err := row.Scan(&known, &latest); err != nil {
		return b.db.dialect.Explain(err)
	}
	table.known = knownColumns{}
	table.latest = latestStarts{}
	err = json.Unmarshal([]byte(known), &table.known)
	if latest.Valid {
		err = errors.Join(err, json.Unmarshal([]byte(latest.String), &table.latest))
	} else if from.Batch > 0 {
		// An earlier release stored versions without recording when they began.
		table.latest[anyPartition] = time.Now().UnixMilli()
	}
	if err != nil {
		return fmt.Errorf("its row is damaged; delete it and replay with --rebuild: %w", err)
	}
	return nil
}

// recordShape stores a table's known columns without changing its progress.
func (b *batch) recordShape(ctx context.Context, table *storedTable) error {
	known, err := json.Marshal(table.known)
	if err == nil {
		_, err = b.execProgress(ctx, "UPDATE %s SET known_columns = %s WHERE table_name = %s", string(known), table.id)
	}
	return err
}

// record stores a table's progress, and returns its row for the load log.
func (b *batch) record(ctx context.Context, load *target.Load, part *target.TableLoad) (source.Row, error) {
	table, err := b.claimed(part.Name)
	if err != nil {
		return nil, err
	}
	p := part.Progress
	offsets, offsetsErr := json.Marshal(p.Offsets)
	known, knownErr := json.Marshal(table.known)
	latest, latestErr := json.Marshal(table.latest)
	if err := errors.Join(offsetsErr, knownErr, latestErr); err != nil {
		return nil, err
	}
	_, err = b.execProgress(ctx, "UPDATE %s SET batch = %s, topic_id = %s, topic = %s, next_offsets = %s, last_position = %s, "+
		"seen = %s, known_columns = %s, evidence = %s, latest_starts = %s WHERE table_name = %s",
		p.Batch, p.TopicID, p.Topic, string(offsets), p.Position, p.Seen.UTC().Format(time.RFC3339Nano), string(known), p.Evidence, string(latest), table.id)
	return source.Row{
		timeValue(source.DateTime, load.Time.UTC().Truncate(time.Millisecond)),
		textOrNull(load.Pipeline), textOrNull(part.Name.String()), intValue(p.Batch),
		textOrNull(p.Topic), bytesValue(offsets), textOrNull(part.Position), textOrNull(load.Cut),
		intValue(part.Events), intValue(part.Written), intValue(part.Deleted),
	}, err
}

func textOrNull(text string) source.Value {
	if text == "" {
		return source.Value{}
	}
	return bytesValue([]byte(text))
}
