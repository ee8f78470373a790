package tds

import (
	"encoding/binary"
	"io"
)

const (
	tokenReturnStatus = 0x79
	tokenColMetadata  = 0x81
	tokenTabName      = 0xA4
	tokenColInfo      = 0xA5
	tokenOrder        = 0xA9
	tokenError        = 0xAA
	tokenInfo         = 0xAB
	tokenReturnValue  = 0xAC
	tokenRow          = 0xD1
	tokenNBCRow       = 0xD2
	tokenEnvChange    = 0xE3
	tokenSessionState = 0xE4
	tokenDone         = 0xFD
	tokenDoneProc     = 0xFE
	tokenDoneInProc   = 0xFF

	doneMore        = 0x0001
	doneError       = 0x0002
	doneAttention   = 0x0020
	doneServerError = 0x0100
	// doneTailBytes are the command and the row count, which follow the status.
	doneTailBytes = 10

	// keptRowBytes is the most that an idle session holds on to for its next rows.
	keptRowBytes = 256 << 10
)

// decoder reads replies, through buffers that it reuses.
type decoder struct {
	stream
	columns []column
	cells   []Cell
	// rowBytes holds the bytes of the cells.
	rowBytes []byte

	outcome
	// finished says that the last token was a final DONE.
	finished bool
	// cancelled says that an attention has told the server to stop.
	cancelled, acknowledged bool
}

// outcome is what a reply has for one statement or call.
type outcome struct {
	sample *sample
	// failed has the error bits of all DONEs, and refused says that there was an error token.
	failed  uint16
	refused bool
	// stopped says that no more rows are wanted. Once the unwanted ones have had more bytes
	// than droppable, the server is told so, unless it has sent everything already.
	stopped   bool
	droppable int
	// handle is the value of a call's output parameter.
	handle    Cell
	callEnded bool
}

func (d *decoder) begin(link io.ReadWriter) {
	*d = decoder{stream: stream{link: link, payload: d.payload[:0]}, columns: d.columns[:0], cells: d.cells, rowBytes: d.rowBytes}
}

// reply passes the rows to each, and returns the tokens of a reply that has the
// same errors and other effects, and the rows of the sample.
func (d *decoder) reply(link io.ReadWriter, sample *sample, each func([]Cell) bool) ([]byte, error) {
	d.begin(link)
	d.sample = sample
	defer d.trim()
	for d.failed&doneServerError == 0 && d.hasToken() {
		d.token(each)
	}
	return appendDone(d.kept, tokenDone, d.failed), d.err
}

// call reads the answer to the next call of a request.
func (d *decoder) call(sample *sample, each func([]Cell) bool) {
	d.outcome = outcome{sample: sample, droppable: droppedBytes}
	d.readCall(each)
}

func (d *decoder) readCall(each func([]Cell) bool) {
	d.columns, d.kept, d.callEnded = d.columns[:0], d.kept[:0], false
	for !d.callEnded && d.failed&doneServerError == 0 && d.hasToken() {
		d.token(each)
	}
}

// abandon reads the rest of a reply, and wants none of it.
func (d *decoder) abandon() {
	d.stopped = true
	d.cancel()
	for d.callEnded {
		d.readCall(nil)
	}
}

func (d *decoder) trim() {
	clear(d.cells)
	d.sample, d.kept = nil, nil
	if cap(d.rowBytes) > keptRowBytes {
		d.rowBytes = nil
	}
}

func appendDone(dst []byte, token byte, status uint16) []byte {
	return append(binary.LittleEndian.AppendUint16(append(dst, token), status), make([]byte, doneTailBytes)...)
}

func (d *decoder) hasToken() bool {
	for !d.more() {
		if d.err == nil && d.cancelled && !d.acknowledged {
			d.last = false // the server had finished, and answers the attention by itself
			continue
		}
		if !d.finished && !d.acknowledged {
			d.fail(io.ErrUnexpectedEOF)
		}
		return false
	}
	return true
}

func (d *decoder) token(each func([]Cell) bool) {
	d.finished = false
	switch token := d.uint8(); token {
	case tokenRow, tokenNBCRow:
		if d.samples() {
			d.copyToken(token, func() { d.row(token == tokenNBCRow) })
			d.sample.add(d.cells)
		} else {
			d.row(token == tokenNBCRow)
		}
		d.pass(each)
	case tokenColMetadata:
		if d.sample.wanted > 0 {
			d.copyToken(token, d.metadata)
		} else {
			d.metadata()
		}
	case tokenDone, tokenDoneProc, tokenDoneInProc:
		d.done()
		d.callEnded = token == tokenDoneProc
	case tokenError:
		d.serverError()
	case tokenInfo, tokenEnvChange:
		d.keepMessage(token)
	case tokenReturnValue:
		d.returnValue()
	case tokenOrder, tokenTabName, tokenColInfo:
		d.skip(int64(d.uint16()))
	case tokenSessionState:
		d.skip(int64(d.uint32()))
	case tokenReturnStatus:
		d.skip(4)
	default:
		d.fail(notUnderstood("it has the token 0x%02X", token))
	}
}

// samples reports whether the next row belongs to the sample. After a cancellation the
// server may cut a row short.
func (d *decoder) samples() bool {
	first := len(d.sample.rows) == 0
	return len(d.sample.rows) < d.sample.wanted && !d.stopped && (first || len(d.kept) < sampleBytes)
}

// pass hands over the row that has just been read, while rows are wanted.
func (d *decoder) pass(each func([]Cell) bool) {
	if d.err == nil && !d.stopped {
		d.stopped = !each(d.cells)
	}
	if !d.stopped {
		return
	}
	d.droppable -= len(d.cells) + len(d.rowBytes)
	if d.droppable < 0 {
		d.cancel()
	}
}

// keepMessage returns the body of a token that begins with its length.
func (d *decoder) keepMessage(token byte) []byte {
	length := d.uint16()
	d.kept = binary.LittleEndian.AppendUint16(append(d.kept, token), length)
	start := len(d.kept)
	d.kept = d.appendNext(d.kept, int64(length))
	return d.kept[start:]
}

// serverError leaves out an error about rows that were not wanted, and one that only says
// that an earlier error kept a statement from being prepared. The driver reports the last.
func (d *decoder) serverError() {
	const notPrepared, numberBytes = 8180, 4
	without := len(d.kept)
	body := d.keepMessage(tokenError)
	sequel := d.refused && len(body) >= numberBytes && binary.LittleEndian.Uint32(body) == notPrepared
	if d.cancelled || sequel || d.err != nil {
		d.kept = d.kept[:without]
		return
	}
	d.refused = true
}

func (d *decoder) returnValue() {
	const ordinalBytes, statusTypeAndFlagsBytes = 2, 7
	d.skip(ordinalBytes)
	d.skipName()
	d.skip(statusTypeAndFlagsBytes)
	d.handle = Cell{}
	d.value(d.typeInfo(), &d.handle)
}

func (d *decoder) cancel() {
	if d.last || d.cancelled || d.err != nil {
		return
	}
	d.cancelled = true
	if _, err := d.link.Write(appendPacket(nil, packetAttention, lastPacket, nil)); err != nil {
		d.fail(err)
	}
}

func (d *decoder) done() {
	status := d.uint16()
	d.skip(doneTailBytes)
	d.finished = status&doneMore == 0
	d.failed |= status & doneServerError
	switch {
	case d.cancelled:
		d.acknowledged = d.acknowledged || status&doneAttention != 0
	case status&doneAttention != 0:
		d.fail(notUnderstood("it confirms a cancellation that was not asked for"))
	default:
		d.failed |= status & doneError
	}
}

// row fills the cells. A compressed row begins with a bit for each NULL, and leaves those out.
func (d *decoder) row(compressed bool) {
	if len(d.columns) == 0 {
		d.fail(notUnderstood("it has a row before its columns"))
		return
	}
	var nulls []byte
	d.rowBytes = d.rowBytes[:0]
	if compressed {
		d.rowBytes = d.appendNext(d.rowBytes, int64(len(d.columns)+7)/8)
		nulls = d.rowBytes
	}
	for i := 0; i < len(d.columns) && d.err == nil; i++ {
		cell := &d.cells[i]
		*cell = Cell{}
		if !compressed || nulls[i/8]>>(i%8)&1 == 0 {
			d.value(d.columns[i], cell)
		}
	}
}
