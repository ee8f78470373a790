package tds

import (
	"bytes"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
)

// wire keeps the packets that are written to a link.
type wire struct {
	io.ReadWriteCloser
	packets [][]byte
}

func (w *wire) Write(packet []byte) (int, error) {
	w.packets = append(w.packets, bytes.Clone(packet))
	return w.ReadWriteCloser.Write(packet)
}

// requests returns the payloads of the whole requests so far, and forgets them.
func (w *wire) requests() (requests [][]byte) {
	var request []byte
	for _, packet := range w.packets {
		request = append(request, packet[headerBytes:]...)
		if packet[0] == packetRPC && packet[1]&lastPacket != 0 {
			requests, request = append(requests, request), nil
		}
	}
	w.packets = nil
	return requests
}

func (s session) tapWire(link io.ReadWriteCloser) *wire {
	w := &wire{ReadWriteCloser: link}
	*s.reader.transport = w
	return w
}

func (s session) replay(each func([]driver.Value)) error {
	statement, err := s.conn.Prepare("SELECT 1")
	must(s, err)
	result, err := statement.(*mssql.Stmt).QueryContext(s.Context(), nil)
	if err != nil {
		return err
	}
	values := make([]driver.Value, len(result.Columns()))
	for err = result.Next(values); err == nil; err = result.Next(values) {
		each(values)
	}
	if errors.Is(err, io.EOF) {
		return result.Close()
	}
	return err
}

// run returns each call's rows as text. A call takes at most so many, or all if that is zero.
func (s session) run(wanted int, calls ...Call) (shown string, failed int, err error) {
	rows := make([][]string, len(calls))
	for i := range calls {
		calls[i].Sampled = 1
		calls[i].Each = func(row []Cell) bool {
			rows[i] = append(rows[i], strings.Join(showRow(row), "/"))
			return len(rows[i]) != wanted
		}
	}
	failed, err = s.reader.Run(calls, s.replay)
	return fmt.Sprint(rows), failed, err
}

func (s session) wantRun(wanted int, want string, calls ...Call) {
	s.Helper()
	if got, _, err := s.run(wanted, calls...); got != want || err != nil {
		s.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

func TestCallsShareARequestAndSendTheirTextOnce(t *testing.T) {
	s := newSession(t)
	w := s.tapWire(*s.reader.transport)
	const sql = "SELECT @p1 + @p2, CAST(@p3 * 2 AS int), DATALENGTH(@p4), UNICODE(@p5), LEN(@p6)"
	for n := range 3 {
		args := []driver.Value{int32(-n), int64(1 << 40), 1.5, make([]byte, n), "ü", strings.Repeat("x", n)}
		s.wantRun(0, fmt.Sprintf("[[%d/3/%d/252/%[2]d] [] [7 8]]", 1<<40-n, n),
			Call{SQL: sql, Args: args}, Call{SQL: "SELECT 1 WHERE 1 = 0"}, Call{SQL: "SELECT 7 UNION ALL SELECT 8"})
		requests := w.requests()
		if hasText := bytes.Contains(requests[0], []byte("S\x00E\x00L\x00")); len(requests) != 1 || hasText != (n == 0) {
			t.Errorf("run %d took %d requests, with text: %v", n, len(requests), hasText)
		}
	}
}

func TestARequestIsSpeltAsTheSpecificationSays(t *testing.T) {
	s := newSession(t)
	handle := hexBytes("AC 0000 00 01 00000000 0100 26 04 04 05000000")
	w := s.tapWire(answer(whole(intColumn(), handle, done(tokenDoneProc, 0)), whole(intColumn(), done(tokenDoneProc, doneMore), intColumn(), ending())))
	call := Call{SQL: "x", Args: []driver.Value{int32(9)}}
	s.wantRun(0, "[[]]", call)
	s.wantRun(0, "[[] []]", call, call)
	const (
		headers = "16000000 12000000 0200 0000000000000000 01000000"
		text    = "00 00 E7 FFFF 0000000000 FEFFFFFFFFFFFFFF"
		nine    = "00 00 26 04 04 09000000"
		execute = "FFFF 0C00 0000  00 00 26 04 04 05000000" + nine
	)
	want := [][]byte{
		hexBytes(headers + "FFFF 0D00 0000  00 01 26 04 00" + text + "0E000000 400070003100200069006E007400 00000000" + text + "02000000 7800 00000000" + nine),
		hexBytes(headers + execute + "FF" + execute),
	}
	if got := w.requests(); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got\n%X, want\n%X", got, want)
	}
}

func TestManyCallsGoInRequestsThatFitASocketAndInFullPackets(t *testing.T) {
	s := newSession(t)
	w := s.tapWire(*s.reader.transport)
	calls, want := make([]Call, 100), make([][]int, 100)
	for i := range calls {
		calls[i].SQL, want[i] = fmt.Sprintf("SELECT %d %s", i, strings.Repeat(" ", 1000)), []int{i}
	}
	s.wantRun(0, fmt.Sprint(want), calls...)
	for _, packet := range w.packets {
		if packet[1]&lastPacket == 0 && len(packet) != s.reader.packetSize {
			t.Errorf("a packet of %d bytes is not the last", len(packet))
		}
	}
	requests := w.requests()
	if len(requests) != 4 || slices.ContainsFunc(requests, func(r []byte) bool { return len(r) > requestBytes }) {
		t.Errorf("got %d requests, the first of %d bytes", len(requests), len(requests[0]))
	}
}

func TestCallsAfterOneThatWantsNoMoreRowsStillRun(t *testing.T) {
	for rows, requests := range map[int]int{20: 1, 2000: 2} {
		s := newSession(t)
		w := s.tapWire(*s.reader.transport)
		long := fmt.Sprintf("SELECT CASE WHEN value > 1 THEN CAST(REPLICATE('x', 8000) AS varbinary(8000)) END FROM GENERATE_SERIES(1, %d)", rows)
		s.wantRun(1, fmt.Sprintf("[[1] [%s] [3]]", show(Cell{})), Call{SQL: "SELECT 1"}, Call{SQL: long}, Call{SQL: "SELECT 3"})
		if got := len(w.requests()); got != requests {
			t.Errorf("%d unwanted rows took %d requests, want %d", rows, got, requests)
		}
	}
}

func TestAFailedCallIsNamedWithItsOwnErrorAndEndsTheRun(t *testing.T) {
	first := slices.Concat(intColumn(), intRow(1), done(tokenDoneProc, doneMore))
	invalid, notPrepared := message(tokenError, 208, 16), message(tokenError, 8180, 16)
	goesOn := slices.Concat(done(tokenDoneProc, doneMore|doneError), intColumn(), intRow(3))
	confirmed := done(tokenDone, doneAttention)
	for name, reply := range map[string][][]byte{
		"the server stops":         {whole(first, invalid, done(tokenDoneProc, doneError))},
		"it stops with a DONE":     {whole(first, invalid, done(tokenDone, doneError))},
		"it goes on":               {whole(first, invalid, notPrepared, goesOn, message(tokenError, 1222, 16), done(tokenDoneProc, doneError))},
		"it is still sending":      {part(first, invalid, goesOn), whole(intRow(4), done(tokenDoneProc, doneMore), intColumn(), confirmed)},
		"it sets no bit for error": {whole(first, invalid, done(tokenDoneProc, doneMore), first[:len(first)-13], ending())},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t)
			s.tapWire(answer(append(reply, whole(intColumn(), intRow(9), ending()))...))
			rows, failed, err := s.run(0, Call{}, Call{}, Call{})
			if server, _ := errors.AsType[mssql.Error](err); server.Number != 208 || failed != 1 || rows != "[[1] [] []]" {
				t.Fatalf("got %s, and at call %d %v", rows, failed, err)
			}
			s.wantRun(0, "[[9]]", Call{})
		})
	}
}

func TestAReplyWithTooFewOrTooManyResultsIsAnError(t *testing.T) {
	more := slices.Concat(intColumn(), intRow(1), done(tokenDoneProc, doneMore))
	tokens := slices.Concat(more, intColumn(), intRow(2), ending())
	replies := [][]byte{whole(intColumn(), intRow(1), ending()), whole(more, tokens), whole(more, ending())}
	for at := range tokens {
		replies = append(replies, whole(tokens[:at]), part(tokens[:at]))
	}
	s := newSession(t)
	for _, reply := range replies {
		s.tapWire(answer(reply))
		if rows, _, err := s.run(0, Call{}, Call{}); err == nil {
			t.Errorf("%X gave %s", reply, rows)
		}
	}
}

func TestTheDriverChecksTheSampleOfEachCall(t *testing.T) {
	s := newSession(t)
	all := func([]Cell) bool { return true }
	calls := []Call{{SQL: "SELECT 1", Each: all}, {SQL: "SELECT 2", Each: all, Sampled: 5}}
	if _, err := s.reader.Run(calls, s.replay); err != nil || calls[0].Agreed != 0 || calls[1].Agreed != 1 {
		t.Fatalf("got %+v, %v", calls, err)
	}
	differing := func(each func([]driver.Value)) error {
		return s.replay(func([]driver.Value) { each([]driver.Value{int64(3)}) })
	}
	if failed, err := s.reader.Run(calls, differing); failed != 1 || !errors.Is(err, ErrNotUnderstood) {
		t.Errorf("got %v at call %d", err, failed)
	}
}
