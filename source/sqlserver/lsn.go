package sqlserver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"

	"github.com/ctcast/ctcast/source"
)

const (
	lsnBytes     = 10
	commandBytes = 4
	// rowBytes covers __$command_id, __$seqval and __$operation.
	rowBytes = commandBytes + lsnBytes + 1
	lsnType  = "binary(10)"
)

// lsn is a log sequence number. The server uses zero for "unknown".
type lsn [lsnBytes]byte

func commitOf(p source.Position) (l lsn) {
	copy(l[:], p.Commit())
	return l
}

// lastWholeCommit returns an LSN up to which a position has passed every change.
func lastWholeCommit(p source.Position) lsn {
	if p.InsideCommit() {
		return commitOf(commitOf(p).start())
	}
	return commitOf(p)
}

func (l lsn) isZero() bool   { return l == lsn{} }
func (l lsn) String() string { return string(appendLSN(nil, l[:])) }

// compare is on the path of every commit, where bytes.Compare is too slow.
func (l lsn) compare(other lsn) int {
	order := binary.BigEndian
	if high, others := order.Uint64(l[:]), order.Uint64(other[:]); high != others {
		return cmp.Compare(high, others)
	}
	return cmp.Compare(order.Uint16(l[8:]), order.Uint16(other[8:]))
}

// end returns the position after every change of this commit.
func (l lsn) end() source.Position {
	if l.isZero() {
		return source.Position{}
	}
	return source.NewPosition(l[:], nil)
}

// start returns the position just before this commit.
func (l lsn) start() source.Position {
	if l.isZero() {
		return source.Position{}
	}
	for i := len(l) - 1; i >= 0; i-- {
		l[i]--
		if l[i] != 0xFF {
			break
		}
	}
	return source.NewPosition(l[:], nil)
}

func appendLSN(dst, l []byte) []byte {
	dst = append(hex.AppendEncode(dst, l[:4]), ':')
	dst = append(hex.AppendEncode(dst, l[4:8]), ':')
	return hex.AppendEncode(dst, l[8:lsnBytes])
}

// AppendCommitLSN appends the LSN of a position's commit as SQL Server prints it.
func (*Source) AppendCommitLSN(dst []byte, p source.Position) []byte {
	l := commitOf(p)
	return appendLSN(dst, l[:])
}

// AppendChangeLSN appends the __$seqval of the change at a position.
func (*Source) AppendChangeLSN(dst []byte, p source.Position) []byte {
	at := placeOf(p)
	return appendLSN(dst, at.seqval[:])
}

// The values of __$operation.
const (
	opDelete       = 1
	opInsert       = 2
	opBeforeUpdate = 3
	opAfterUpdate  = 4
)

// place is a key of a change table's clustered index. Command is zero in a
// table without __$command_id.
type place struct {
	commit    lsn
	command   uint32
	seqval    lsn
	operation byte
}

func placeOf(p source.Position) place {
	var row [rowBytes]byte
	copy(row[:], p.Row())
	return place{
		commit:    commitOf(p),
		command:   binary.BigEndian.Uint32(row[:]),
		seqval:    lsn(row[commandBytes:]),
		operation: row[rowBytes-1],
	}
}

func (p *place) position() source.Position {
	var row [rowBytes]byte
	binary.BigEndian.PutUint32(row[:], p.command)
	copy(row[commandBytes:], p.seqval[:])
	row[rowBytes-1] = p.operation
	return source.NewPosition(p.commit[:], row[:])
}

// sameChange reports whether two rows may be halves of one update.
func (p *place) sameChange(other *place) bool {
	return p.commit == other.commit && p.command == other.command && p.seqval == other.seqval
}

// lastSeqval stands for "after every seqval of this command".
func lastSeqval() lsn { return lsn(bytes.Repeat([]byte{0xFF}, lsnBytes)) }

// boundaryBefore returns a position from p up to, but not including, the next row. It
// prefers the end of a commit, and then the end of a command, because resuming from
// those takes fewer seeks.
func (p place) boundaryBefore(next *place) source.Position {
	if p.commit != next.commit {
		return p.commit.end()
	}
	if p.command != next.command {
		p.seqval = lastSeqval()
	}
	p.operation = opAfterUpdate
	return p.position()
}
