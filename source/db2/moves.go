package db2

import (
	"encoding/binary"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// moves are the rows that one commit has given another key, within one page.
//
// Db2 checks uniqueness at the end of a statement. So in SET ID = ID + 1 a row
// can take a key before its holder has left it, and the holder's leaving would
// then delete the newcomer for every consumer.
type moves struct {
	commit source.Position
	// arrived has each such row under its new key.
	arrived map[string]source.Row
}

// untangle takes out of a change the leaving of a key that another row already
// has, and reports whether anything is left of it.
func (b *pageBuilder) untangle(change *source.Change, followsDelete bool) (left bool) {
	m := &b.moves
	if !change.Position.SameCommit(m.commit) {
		*m = moves{commit: change.Position}
	}
	rekeyed := change.Op == source.Update && change.Before != nil && !b.sameKey(change.Before, change.After)
	if change.Before != nil && len(m.arrived) > 0 {
		key := b.keyText(change.Before)
		newcomer, taken := m.arrived[key]
		delete(m.arrived, key)
		switch {
		case !taken || mayBe(change.Before, newcomer):
		case change.Op == source.Delete:
			return false
		case rekeyed:
			change.Op, change.Before = source.Create, nil
		}
	}
	if rekeyed || followsDelete && change.Op == source.Create {
		if m.arrived == nil {
			m.arrived = map[string]source.Row{}
		}
		m.arrived[b.keyText(change.After)] = change.After
	}
	return true
}

// mayBe reports whether a before-image agrees with a row as far as it is known.
func mayBe(before, row source.Row) bool {
	for i, value := range before {
		if value.State != source.Unavailable && !sqlreader.Equal(value, row[i]) {
			return false
		}
	}
	return true
}

func (b *pageBuilder) keyText(row source.Row) string {
	var text []byte
	for _, at := range b.key {
		for _, number := range []int64{int64(row[at].State), row[at].Int, int64(row[at].Nanos), int64(len(row[at].Bytes))} {
			text = binary.AppendVarint(text, number)
		}
		text = append(text, row[at].Bytes...)
	}
	return string(text)
}
