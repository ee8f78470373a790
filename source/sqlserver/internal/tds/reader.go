// Package tds decodes the rows of a SELECT, as [MS-TDS] describes them, without
// the allocations that go-mssqldb makes for each value.
//
// The driver still logs in, sends the request and interprets errors. Its
// session's transport is borrowed for one reply, of which it is given only the
// tokens that are not about rows, and a sample of the rows to check them by.
//
// The driver can neither prepare a statement nor send several in one request. For that,
// [Reader.Run] writes the request too.
package tds

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
)

// ErrNotUnderstood is the kind of error for a reply that this package cannot
// decode. The session is of no use after it.
var ErrNotUnderstood = errors.New("the server's reply was not understood")

func notUnderstood(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrNotUnderstood, fmt.Sprintf(format, args...))
}

// Reader decodes the rows of one session's statements.
type Reader struct {
	transport  *io.ReadWriteCloser
	packetSize int
	decoder    decoder
	// handles are those of the prepared statements, by their text.
	handles       map[string]int32
	preparedBytes int
}

// Attach returns nil if the rows must be left to the driver: because the session
// has column encryption, or the driver is not built as the tested version is.
func Attach(session *mssql.Conn) *Reader {
	transport, packetSize := mssqlclient.Transport(session), mssqlclient.PacketSize(session)
	if transport == nil || packetSize < smallestPacket {
		return nil
	}
	return &Reader{transport: transport, packetSize: packetSize, handles: map[string]int32{}}
}

// Query has the driver run a single SELECT, and passes on the rows that the driver decodes.
type Query func(each func([]driver.Value)) error

// Select runs a query and passes its rows to each. The cells and their bytes may be
// changed, but not kept. If each returns false, the rest of the statement is cancelled.
//
// The driver is given the bytes of up to sampled rows. Select returns how many those
// were, or ErrNotUnderstood if the driver decodes them differently.
func (r *Reader) Select(query Query, sampled int, each func([]Cell) bool) (agreed int, err error) {
	t := &tap{ReadWriteCloser: *r.transport, decoder: &r.decoder, sample: sample{wanted: sampled}, each: each}
	*r.transport = t
	defer func() { *r.transport = t.ReadWriteCloser }()
	err = query(t.sample.compare)
	err = cmp.Or(t.err, t.sample.verdict(), err)
	if err == nil && (!t.answered || len(r.decoder.columns) == 0) {
		err = notUnderstood("it has no result set")
	}
	return len(t.sample.rows), err
}

// tap stands between the driver and its transport for one statement.
type tap struct {
	io.ReadWriteCloser
	decoder *decoder
	sample  sample
	each    func([]Cell) bool

	answered bool
	// rest are the packets that the driver has yet to read.
	rest []byte
	err  error
}

// Write decodes the reply as soon as the request is whole. That keeps each on
// the caller's goroutine, as the driver reads on another and recovers panics there.
func (t *tap) Write(packet []byte) (int, error) {
	if t.answered {
		return 0, errors.New("the statement has ended") // so the server needs no cancellation
	}
	n, err := t.ReadWriteCloser.Write(packet)
	if err == nil && len(packet) >= headerBytes && packet[1]&lastPacket != 0 {
		var tokens []byte
		tokens, t.err = t.decoder.reply(t.ReadWriteCloser, &t.sample, t.each)
		if t.err == nil {
			t.answered, t.rest = true, replyPackets(tokens, smallestPacket)
		}
	}
	return n, err
}

// Read fails if the reply did, so that the driver gives up the session.
func (t *tap) Read(buffer []byte) (int, error) {
	if len(t.rest) == 0 {
		if t.err == nil {
			t.err = notUnderstood("the driver read it out of turn")
		}
		return 0, t.err
	}
	n := copy(buffer, t.rest)
	t.rest = t.rest[n:]
	return n, nil
}
