package datafile

import (
	"math"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"
)

// Summary is what a file's rows amount to.
type Summary struct {
	// Checksum is the sum of the rows' hashes. Rows may move between files, columns
	// may move, and a column of NULLs may be added, without a change to the sum over
	// all files. Tables store that sum, so its definition must never change.
	Checksum uint64
	// Ambiguous says that the file has ancient dates and does not name their calendar.
	Ambiguous bool
}

// Summarize reads the whole file.
func (f File) Summarize(columns []Column) (Summary, error) {
	sum, ancient := newChecksum(columns), false
	err := f.Scan(columns, func(row Row) error {
		sum.include(row)
		for i, v := range row {
			ancient = ancient || columns[i].Type.isAncient(v)
		}
		return nil
	})
	return Summary{Checksum: sum.total, Ambiguous: ancient && !f.namesCalendar()}, err
}

type checksum struct {
	// seeds tell the columns apart.
	seeds []uint64
	total uint64
}

func newChecksum(columns []Column) checksum {
	seeds := make([]uint64, len(columns))
	for i, column := range columns {
		seeds[i] = xxhash.Sum64String(column.Name)
	}
	return checksum{seeds: seeds}
}

func (c *checksum) include(row Row) {
	hash := uint64(1) // A row of NULLs counts too.
	for i, v := range row {
		if !v.IsNull() {
			hash += scramble(c.seeds[i] ^ bitsOf(v))
		}
	}
	c.total += scramble(hash)
}

func bitsOf(v parquet.Value) uint64 {
	switch v.Kind() {
	case parquet.Boolean:
		return uint64(v.Byte())
	case parquet.Int32:
		return uint64(v.Int32())
	case parquet.Int64:
		return uint64(v.Int64())
	case parquet.Float:
		return floatBits(float64(v.Float()))
	case parquet.Double:
		return floatBits(v.Double())
	default:
		return xxhash.Sum64(v.ByteArray())
	}
}

// floatBits takes all NaNs for one, as Java does when it writes them.
func floatBits(f float64) uint64 {
	if math.IsNaN(f) {
		return math.MaxUint64
	}
	return math.Float64bits(f)
}

// scramble is the last step of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
