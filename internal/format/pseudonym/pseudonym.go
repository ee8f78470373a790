// Package pseudonym replaces the values of some columns with keyed hashes.
// Equal values get equal hashes in every table, so they can still be joined.
package pseudonym

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// MinKeyBytes is the shortest key. A shorter one could be guessed from a known value and its hash.
const MinKeyBytes = 16

const digits = 2 * sha256.Size

// KeyID tells keys apart without revealing them.
func KeyID(key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("\x00ctcast key id"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// Columns returns the columns as they are published.
func Columns(columns []source.Column, hashed []string) []source.Column {
	if len(hashed) == 0 {
		return columns
	}
	columns = slices.Clone(columns)
	for i, c := range columns {
		if slices.Contains(hashed, c.Name) {
			columns[i] = source.Column{Name: c.Name, SQLType: "char(64)", Kind: source.Text, Nullable: c.Nullable}
		}
	}
	return columns
}

// Hasher hashes one image of a row at a time. The nil Hasher changes nothing.
type Hasher struct {
	mac     hash.Hash
	columns []source.Column
	hashed  []int

	row    source.Row
	sum    [sha256.Size]byte
	hashes [][digits]byte
}

// New returns nil if no column is to be hashed.
func New(key string, columns []source.Column, hashed []string) *Hasher {
	if len(hashed) == 0 {
		return nil
	}
	h := &Hasher{mac: hmac.New(sha256.New, []byte(key)), columns: columns, hashes: make([][digits]byte, len(hashed))}
	for i, c := range columns {
		if slices.Contains(hashed, c.Name) {
			h.hashed = append(h.hashed, i)
		}
	}
	return h
}

// Apply returns a copy of a row with its hashes, which is valid until the next
// call. NULL stays NULL.
func (h *Hasher) Apply(row source.Row) source.Row {
	if h == nil || row == nil {
		return row
	}
	h.row = append(h.row[:0], row...)
	for n, i := range h.hashed {
		if row[i].State == source.Present {
			h.mac.Reset()
			h.mac.Write(spell(h.columns[i], row[i]))
			hex.Encode(h.hashes[n][:], h.mac.Sum(h.sum[:0]))
			h.row[i] = source.Value{State: source.Present, Bytes: h.hashes[n][:]}
		}
	}
	return h.row
}

// spell returns the text that is hashed. A value keeps the same text when its column's
// type is widened, so that its hash stays the same too.
func spell(column source.Column, v source.Value) []byte {
	const timeDigits = 7
	if column.Kind == source.Text || column.Kind == source.Binary {
		return v.Bytes
	}
	column.Scale = timeDigits
	return []byte(schema.Column{Column: column}.Format(v))
}
