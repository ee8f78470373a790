package tds

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"io"
)

const (
	// requestBytes keeps a request within the sockets' buffers. Otherwise the server could
	// wait to send one call's rows while the client waits to send another call.
	requestBytes = 64 << 10
	// droppedBytes of a call's unwanted rows are read and dropped, because a cancellation
	// also ends the calls that follow.
	droppedBytes = 256 << 10
)

// Call is a statement with one result set.
type Call struct {
	SQL string
	// Args are of the types int32, int64, float64, string and []byte, of 8,000 bytes at most.
	Args []driver.Value
	// Each takes the rows, as in Select.
	Each func([]Cell) bool
	// Sampled is how many rows the driver is to decode too. Run sets Agreed to how many it did.
	Sampled, Agreed int
}

// Run runs calls in their order, with as few requests as it can. It prepares each statement
// once, and from then on sends only its handle. If a call fails, Run returns its index and
// passes on no rows of later ones.
//
// The driver interprets errors and checks samples through replay, whose request is not sent.
func (r *Reader) Run(calls []Call, replay Query) (failed int, _ error) {
	for done := 0; done < len(calls); {
		request, count := r.request(calls[done:])
		if err := writeRequest(*r.transport, request, r.packetSize); err != nil {
			return done, err
		}
		answered, err := r.readAnswers(calls[done:done+count], replay)
		done += answered
		if r.decoder.err != nil {
			_ = (*r.transport).Close() // so that nothing takes the rest of the reply for its own
		}
		if err != nil {
			return done, err
		}
	}
	return len(calls), nil
}

// PreparedBytes is the length of all statements that the session has been asked to prepare.
// The server keeps them until the session ends.
func (r *Reader) PreparedBytes() int { return r.preparedBytes }

// request has the first of some calls, and as many more as fit.
func (r *Reader) request(calls []Call) (request []byte, count int) {
	const usualCallBytes = 80
	request = appendHeaders(make([]byte, 0, usualCallBytes*(len(calls)+1)))
	for i, call := range calls {
		without := request
		if i > 0 {
			request = append(request, callSeparator)
		}
		handle, prepared := r.handles[call.SQL]
		if prepared {
			request = appendExecute(request, handle, call.Args)
		} else {
			request = appendPrepExec(request, call.SQL, call.Args)
		}
		if i > 0 && len(request) > requestBytes {
			return without, i
		}
		if !prepared {
			r.preparedBytes += len(call.SQL)
		}
	}
	return request, len(calls)
}

// readAnswers reads the reply to one request. It returns how many of its calls have
// succeeded, which after a cancellation is not all.
func (r *Reader) readAnswers(calls []Call, replay Query) (answered int, _ error) {
	d := &r.decoder
	d.begin(*r.transport)
	defer d.trim()
	for i := range calls {
		if err := r.readAnswer(&calls[i], replay); err != nil {
			if !errors.Is(err, ErrNotUnderstood) {
				d.abandon()
			}
			return i, err
		}
		if d.cancelled {
			d.abandon()
			return i + 1, d.err
		}
	}
	if d.hasToken() {
		d.fail(notUnderstood("it goes on after its last call"))
	}
	if d.err != nil {
		return len(calls) - 1, d.err
	}
	return len(calls), nil
}

func (r *Reader) readAnswer(call *Call, replay Query) error {
	d, sample := &r.decoder, sample{wanted: call.Sampled}
	d.call(&sample, call.Each)
	if d.err != nil && !d.refused {
		return d.err
	}
	if d.failed != 0 || d.refused || len(sample.rows) > 0 {
		if err := r.playBack(appendDone(d.kept, tokenDone, d.failed), &sample, replay); err != nil {
			return err
		}
	}
	if !d.callEnded && !d.cancelled {
		return notUnderstood("it lacks the end of a call")
	}
	if len(d.columns) == 0 {
		return notUnderstood("a call has no result set")
	}
	if d.handle.Type == Integer {
		r.handles[call.SQL] = int32(d.handle.Int)
	}
	call.Agreed = len(sample.rows)
	return nil
}

func (r *Reader) playBack(tokens []byte, sample *sample, replay Query) error {
	link := *r.transport
	*r.transport = &recording{Closer: link, rest: replyPackets(tokens, smallestPacket)}
	defer func() { *r.transport = link }()
	err := replay(sample.compare)
	return cmp.Or(sample.verdict(), err)
}

// recording answers one request of the driver's with given packets.
type recording struct {
	io.Closer
	rest    []byte
	playing bool
}

func (r *recording) Write(packet []byte) (int, error) {
	if r.playing {
		return 0, errors.New("the statement has ended")
	}
	r.playing = true
	return len(packet), nil
}

func (r *recording) Read(buffer []byte) (int, error) {
	if len(r.rest) == 0 {
		return 0, notUnderstood("the driver read it out of turn")
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
