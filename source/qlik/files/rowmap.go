package files

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	_ "modernc.org/sqlite" // keeps the rows that outgrow memory

	"github.com/ctcast/ctcast/source"
)

const (
	// maxRowBytes bounds the memory of all rowMaps together. One with less than
	// leastSpillBytes stays in memory, as a database would take more.
	maxRowBytes, leastSpillBytes = 8 << 20, 128 << 10
	// entryBytes is about what a Go map spends on an entry besides its bytes.
	entryBytes = 96
)

// rowMap maps packed keys to packed rows. It keeps them in memory until that is
// used up, and then in a temporary SQLite database, which no kill leaves behind.
//
// A failure of that database is kept in err, and nothing that follows it can be trusted.
type rowMap struct {
	// recent has what the database does not have yet. A nil row is one that was removed.
	recent map[string][]byte
	// bytes is this map's share of total.
	bytes int64
	total *atomic.Int64

	db     *sql.DB
	lookup *sql.Stmt
	err    error
}

func (s *Source) newRowMap() *rowMap {
	return &rowMap{recent: map[string][]byte{}, total: &s.rowBytes}
}

// mayHaveRows is false for most maps most of the time, which spares packing a key.
func (m *rowMap) mayHaveRows() bool { return len(m.recent) > 0 || m.db != nil }

// get returns nil if the key has no row.
func (m *rowMap) get(key string) []byte {
	row, isRecent := m.recent[key]
	if isRecent || m.lookup == nil || m.err != nil {
		return row
	}
	// A context that can end would cost a goroutine for each row.
	err := m.lookup.QueryRowContext(context.Background(), []byte(key)).Scan(&row)
	if !errors.Is(err, sql.ErrNoRows) {
		m.err = err
	}
	return row
}

// take removes a key's row, and returns it.
func (m *rowMap) take(key string) []byte {
	row := m.get(key)
	if row != nil {
		m.put(key, nil)
	}
	return row
}

// put keeps the row's memory. A nil row removes the key.
func (m *rowMap) put(key string, row []byte) {
	if old, isRecent := m.recent[key]; isRecent {
		delete(m.recent, key)
		m.grow(-len(key) - len(old) - entryBytes)
	}
	if row == nil && m.db == nil {
		return
	}
	m.recent[key] = row
	total := m.grow(len(key) + len(row) + entryBytes)
	if total > maxRowBytes && m.bytes >= leastSpillBytes && m.err == nil {
		m.err = m.spill(context.Background())
	}
}

func (m *rowMap) grow(bytes int) (total int64) {
	m.bytes += int64(bytes)
	return m.total.Add(int64(bytes))
}

func (m *rowMap) open(ctx context.Context) (err error) {
	// A database without a name is a temporary file, which lasts as long as its one connection.
	m.db, err = sql.Open("sqlite", "")
	if err != nil {
		return err
	}
	m.db.SetMaxOpenConns(1)
	_, err = m.db.ExecContext(ctx, `PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA cache_size = -128;
		CREATE TABLE entries (key BLOB PRIMARY KEY, row BLOB) WITHOUT ROWID`)
	if err != nil {
		return err
	}
	m.lookup, err = m.db.PrepareContext(ctx, "SELECT row FROM entries WHERE key = ?")
	return err
}

// spill moves the recent rows to the database, in the order of its pages.
func (m *rowMap) spill(ctx context.Context) error {
	if m.db == nil {
		if err := m.open(ctx); err != nil {
			return err
		}
	}
	tx, err := m.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it closes the statements, unless Commit has
	replace, replaceErr := tx.PrepareContext(ctx, "REPLACE INTO entries VALUES (?, ?)")
	remove, removeErr := tx.PrepareContext(ctx, "DELETE FROM entries WHERE key = ?")
	if err := errors.Join(replaceErr, removeErr); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(m.recent)) {
		if row := m.recent[key]; row == nil {
			_, err = remove.ExecContext(ctx, []byte(key))
		} else {
			_, err = replace.ExecContext(ctx, []byte(key), row)
		}
		if err != nil {
			return err
		}
	}
	m.dropRecent()
	return tx.Commit()
}

func (m *rowMap) dropRecent() {
	m.recent = map[string][]byte{}
	m.grow(-int(m.bytes))
}

// clear removes all rows, and frees their memory and their file.
func (m *rowMap) clear() {
	if m.db != nil {
		_ = m.db.Close() // its content is no longer wanted
		m.db, m.lookup = nil, nil
	}
	if m.bytes > 0 {
		m.dropRecent()
	}
}

var errDisk = source.Errorf(source.ErrUnreadable, "temporary file failed")

// diskFault says what the failure of a temporary file means for a table.
func diskFault(err error) error {
	if err == nil {
		return nil
	}
	return source.Errorf(errDisk, "cannot keep its rows in a temporary file: %w; set TMPDIR to a folder that has room for them", err)
}
