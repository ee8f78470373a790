package db2

import (
	"math/big"

	"github.com/ctcast/ctcast/source"
)

// stridePercent is how full a guessed page is meant to be. One that overflows
// costs a further read, for which the table must wait.
const stridePercent = 85

// stride measures the stretch of the log that the finished page covers, and
// expects the rows after it to be as dense. It never cuts a commit.
func (b *pageBuilder) stride(through source.Position, windowEnd sequence) func(source.Position) source.Position {
	if len(b.changes) == 0 || through.SameCommit(b.changes[0].Position) {
		return nil
	}
	length := new(big.Int).Sub(commitOf(through).number(), commitOf(b.changes[0].Position).number())
	fullPercent := max(100*b.records/b.limit.Rows, 1)
	length.Div(length.Mul(length, big.NewInt(stridePercent)), big.NewInt(int64(fullPercent)))
	return func(from source.Position) source.Position {
		until := new(big.Int).Add(commitOf(from).number(), length)
		if length.Sign() == 0 || until.Cmp(windowEnd.number()) >= 0 {
			return source.Position{}
		}
		return sequenceOf(until.Bytes()).end()
	}
}

func (s sequence) number() *big.Int { return new(big.Int).SetBytes(s[:]) }
