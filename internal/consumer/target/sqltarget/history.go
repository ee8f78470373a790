package sqltarget

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// latestStarts holds, for each partition, the latest ValidFrom of any stored version, in
// milliseconds. Only an earlier change can precede the version that it closes, so
// later changes need no lookup in the table.
type latestStarts map[int32]int64

// anyPartition is the key of a limit that applies to every partition. It covers the
// versions that an earlier release stored.
const anyPartition = -1

func millisOf(v source.Value) int64 { return time.Unix(v.Int, int64(v.Nanos)).UnixMilli() }

// notBeforeStored returns the changes with each ValidFrom and ValidTo raised, if need
// be, to the ValidFrom of their key's stored version.
func (a *applier) notBeforeStored(ctx context.Context, latest latestStarts, changes []target.Change) ([]target.Change, error) {
	from, to := indexOf(a.source, target.ValidFrom), indexOf(a.source, target.ValidTo)
	var early []source.Row
	for _, change := range changes {
		if !change.Supersedes || millisOf(change.Row[from]) >= max(latest[change.Partition], latest[anyPartition]) {
			continue
		}
		if key, ok := a.layout.storedKey(pick(change.Row, a.source.Key)); ok {
			early = append(early, key)
		}
	}
	for _, change := range changes {
		latest[change.Partition] = max(latest[change.Partition], millisOf(change.Row[from]))
	}
	starts, err := a.storedStarts(ctx, early)
	if err != nil || len(starts) == 0 {
		return changes, err
	}
	changes = slices.Clone(changes)
	for i := range changes {
		key, ok := a.layout.storedKey(pick(changes[i].Row, a.source.Key))
		if !ok {
			continue // it is refused when it is written
		}
		start, found := starts[a.layout.keyText(key)]
		for _, column := range []int{from, to} {
			if v := changes[i].Row[column]; found && !isNull(v) && millisOf(v) < millisOf(start) {
				changes[i].Row = slices.Clone(changes[i].Row)
				changes[i].Row[column] = start
			}
		}
	}
	return changes, nil
}

// storedStarts returns, by keyText, when the current version of each key began.
func (a *applier) storedStarts(ctx context.Context, keys []source.Row) (map[string]source.Value, error) {
	from := a.at(target.ValidFrom)
	narrow := &layout{table: a.layout.table, keys: a.layout.keys, columns: slices.Concat(a.layout.columns[:a.layout.keys], a.layout.columns[from:from+1])}
	starts := map[string]source.Value{}
	for chunk := range slices.Chunk(keys, keysPerLookup) {
		err := a.batch.db.read(ctx, a.batch.tx, selection{layout: narrow, keys: chunk, null: a.openEnded()}, func(row source.Row) (err error) {
			if start := row[a.layout.keys]; !isNull(start) {
				starts[a.layout.keyText(row)], err = convert(start, &a.layout.columns[from].Type, &a.layout.types[from])
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return starts, nil
}

// keyText is equal for rows of the layout that begin with the same key.
func (l *layout) keyText(row source.Row) string {
	var text []byte
	for i, v := range row[:l.keys] {
		if !isNull(v) {
			text = strconv.AppendQuote(text, string(AppendText(nil, &l.columns[i].Type, v)))
		}
		text = append(text, ',')
	}
	return string(text)
}
