package tds

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-sql/civil"
	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// fakeSession answers a batch with a test's function, and a call with its
// last parameter.
type fakeSession struct {
	batch func(context.Context, *Response) error
}

func (fakeSession) ID() int                       { return 51 }
func (fakeSession) Database() string              { return "master" }
func (fakeSession) Collation() *sqltype.Collation { return nil }
func (fakeSession) Reset()                        {}
func (fakeSession) Killed() <-chan struct{}       { return nil }
func (fakeSession) Close()                        {}

func (s fakeSession) Batch(ctx context.Context, _ string, w *Response) error { return s.batch(ctx, w) }

func (fakeSession) Call(_ context.Context, _ string, params []Param, w *Response) error {
	last := params[len(params)-1]
	return errors.Join(w.Columns([]Column{{Type: last.Type, Nullable: true}}), w.Row([]sqltype.Value{last.Value}), w.Done(1, true))
}

func (fakeSession) Transact(_ context.Context, request Transaction, w *Response) error {
	w.TransactionChanged(request.Op)
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns one connection to a server of the session.
func connect(t *testing.T, session fakeSession, settings string) *sql.Conn {
	t.Helper()
	security, err := SelfSignedTLS()
	check(t, err)
	server := Server{TLS: security, Open: func(Login) (Session, error) { return session, nil }}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			t.Log("connection ended:", server.Serve(t.Context(), conn))
		}
	})
	t.Cleanup(func() {
		check(t, listener.Close())
		serving.Wait()
	})
	db, err := sql.Open("sqlserver", fmt.Sprintf("sqlserver://sa:secret@%s?%s", listener.Addr(), settings))
	check(t, err)
	conn, err := db.Conn(t.Context())
	check(t, err)
	t.Cleanup(func() { t.Log("closed:", errors.Join(conn.Close(), db.Close())) })
	return conn
}

func checkEcho[T any](t *testing.T, conn *sql.Conn, sent any, want T) {
	t.Helper()
	var got T
	check(t, conn.QueryRowContext(t.Context(), "SELECT @p1", sent).Scan(&got))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("sent %T, got %.60v, want %.60v", sent, got, want)
	}
}

func TestLongValuesCrossPacketsUnderEveryEncryption(t *testing.T) {
	long := strings.Repeat("é😀", 40_000)
	for _, settings := range []string{
		"encrypt=disable&packet+size=512", "encrypt=false&TrustServerCertificate=true",
		"encrypt=true&TrustServerCertificate=true&packet+size=16383",
	} {
		t.Run(settings, func(t *testing.T) { checkEcho(t, connect(t, fakeSession{}, settings), long, long) })
	}
}

func TestParametersKeepTheirValues(t *testing.T) {
	conn := connect(t, fakeSession{}, "encrypt=disable")
	at := time.Date(2020, 2, 29, 23, 59, 58, 123456700, time.FixedZone("", -7*3600))
	checkEcho(t, conn, int64(-1)<<63, int64(-1)<<63)
	checkEcho(t, conn, int16(-2), -2)
	checkEcho(t, conn, 1e-300, 1e-300)
	checkEcho(t, conn, true, true)
	checkEcho(t, conn, nil, sql.NullString{})
	checkEcho(t, conn, sql.NullInt64{}, sql.NullInt64{})
	checkEcho(t, conn, "", sql.NullString{Valid: true})
	checkEcho(t, conn, mssql.VarChar("plain"), "plain")
	checkEcho(t, conn, []byte{0, 1, 0}, []byte{0, 1, 0})
	checkEcho(t, conn, []byte{}, sql.NullString{Valid: true})
	checkEcho(t, conn, mssql.UniqueIdentifier{1, 2, 3, 15: 16}, mssql.UniqueIdentifier{1, 2, 3, 15: 16})
	checkEcho(t, conn, at, "2020-02-29T23:59:58.1234567-07:00")
	checkEcho(t, conn, civil.DateTimeOf(at), "2020-02-29T23:59:58.1234567Z")
	checkEcho(t, conn, civil.DateOf(at), "2020-02-29T00:00:00Z")
	checkEcho(t, conn, mssql.DateTime1(at), "2020-02-29T23:59:58.123Z")
}

func TestClientDecodesEveryType(t *testing.T) {
	collated := func(name string) sqltype.Type {
		c, err := sqltype.LookupCollation(name)
		check(t, err)
		return sqltype.Sized(sqltype.VarChar, 9).Collate(c)
	}
	of, nines := sqltype.Of, "-"+strings.Repeat("9", 30)+".99999999"
	for _, c := range []struct {
		typ           sqltype.Type
		literal, want string
	}{
		{of(sqltype.Bit), "1", "true"},
		{of(sqltype.TinyInt), "255", "255"},
		{of(sqltype.Int), "-2147483648", "-2147483648"},
		{of(sqltype.Money), "-922337203685477.5808", "-922337203685477.5808"},
		{of(sqltype.SmallMoney), "214748.3647", "214748.3647"},
		{sqltype.DecimalOf(38, 8), nines, nines},
		{sqltype.DecimalOf(5, 2), "-1", "-1.00"},
		{of(sqltype.Real), "9.876e-10", "9.876000017783326e-10"},
		{of(sqltype.SmallDateTime), "2079-06-06 23:59", "2079-06-06T23:59:00Z"},
		{of(sqltype.DateTime), "1753-01-01 12:34:56.789", "1753-01-01T12:34:56.79Z"},
		{sqltype.Scaled(sqltype.Time, 2), "10:23:45.678", "0001-01-01T10:23:45.68Z"},
		{of(sqltype.DateTime2), "9999-12-31 23:59:59.9999999", "9999-12-31T23:59:59.9999999Z"},
		{sqltype.Scaled(sqltype.DateTimeOffset, 3), "1900-01-01T23:59:59.999+05:30", "1900-01-01T23:59:59.999+05:30"},
		{sqltype.Sized(sqltype.Char, 3), "€", "€  "},
		{collated("Cyrillic_General_CI_AS"), "Жя", "Жя"},
		{collated("Japanese_CI_AS"), "日本", "日本"},
		{collated("Greek_100_CI_AS_SC_UTF8"), "😀", "😀"},
		{of(sqltype.Text), "é", "é"},
		{of(sqltype.NText), "", ""},
		{of(sqltype.XML), "<a/>", "<a/>"},
		{of(sqltype.HierarchyID), "/2/1/", "\x6a\xc0"},
	} {
		v, err := sqltype.Convert(sqltype.NewString(c.literal), sqltype.SysName(), c.typ, sqltype.Explicit)
		check(t, err)
		columns := []Column{{Type: c.typ}, {Type: c.typ, Nullable: true}, {Type: c.typ, Nullable: true}}
		conn := connect(t, fakeSession{func(_ context.Context, w *Response) error {
			return errors.Join(w.Columns(columns), w.Row([]sqltype.Value{v, sqltype.Null(), v}), w.Done(1, true))
		}}, "encrypt=disable")
		var required, null, optional sql.NullString
		check(t, conn.QueryRowContext(t.Context(), "SELECT *").Scan(&required, &null, &optional))
		// The driver widens only a nullable real.
		if optional.String != c.want || null.Valid || required != optional && c.typ.Kind != sqltype.Real {
			t.Errorf("%s %q arrived as %v, %v, %v; want %q", c.typ, c.literal, required, null, optional, c.want)
		}
	}
}

func sendNumbers(w *Response, count int64) error {
	err := w.Columns([]Column{{Name: "n", Type: sqltype.Of(sqltype.BigInt)}})
	for n := int64(0); n < count && err == nil; n++ {
		err = w.Row([]sqltype.Value{sqltype.NewInt(n)})
	}
	return err
}

func TestErrorArrivesAfterTheRowsBeforeIt(t *testing.T) {
	conn := connect(t, fakeSession{func(_ context.Context, w *Response) error {
		return errors.Join(sendNumbers(w, 20_000), sqltype.Errorf(601, "Data moved."))
	}}, "encrypt=disable")
	rows, err := conn.QueryContext(t.Context(), "SELECT n")
	check(t, err)
	count := 0
	for rows.Next() {
		count++
	}
	if failure, _ := errors.AsType[mssql.Error](rows.Err()); count != 20_000 || failure.Number != 601 {
		t.Errorf("got %d rows and %v, want 20000 and error 601", count, rows.Err())
	}
	checkEcho(t, conn, 7, 7)
}

func TestCancellingARequestKeepsTheConnection(t *testing.T) {
	for _, rowsSent := range []int64{0, 20_000} {
		request, cancel := context.WithCancel(t.Context())
		conn := connect(t, fakeSession{func(ctx context.Context, w *Response) error {
			err := sendNumbers(w, rowsSent)
			cancel()
			<-ctx.Done()
			return errors.Join(err, ctx.Err())
		}}, "encrypt=disable")
		if _, err := conn.ExecContext(request, "SELECT n"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
		checkEcho(t, conn, 7, 7)
	}
}

func TestSendingARowAllocatesNothing(t *testing.T) {
	w := Response{buffer: make([]byte, 0, flushSize)}
	check(t, w.Columns([]Column{{Type: sqltype.DecimalOf(18, 2)}, {Type: sqltype.SysName()}, {Type: sqltype.Of(sqltype.DateTime2), Nullable: true}}))
	row := []sqltype.Value{sqltype.NewInt(150), sqltype.NewString("text"), sqltype.Null()}
	if allocations := testing.AllocsPerRun(100, func() { check(t, w.Row(row)) }); allocations != 0 {
		t.Errorf("a row takes %v allocations", allocations)
	}
}

func FuzzAcceptedParametersCanBeSentBack(f *testing.F) {
	const call = "\x04\x00\x00\x00\xff\xff\x0a\x00\x00\x00\x00\x00"
	for _, param := range []string{"\x26\x04\x04\x01\x00\x00\x00", "\x6a\x05\x05\x02\x05\x00\x01\x00\x00\x00", "\xa5\xff\xff" + chunkedNull, "\x2b\x07\x0a"} {
		f.Add([]byte(call + param))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_, loginErr := parseLogin(message{kind: packetLogin, body: body})
		if len(body) < loginFixedSize && loginErr == nil {
			t.Error("a short login was accepted")
		}
		calls, err := parseCalls(body, nil)
		if err != nil {
			return
		}
		for _, c := range calls {
			for _, p := range c.params {
				if p.Value.IsNull() {
					continue
				}
				if back, ok := p.Type.FromWire(p.Type.AppendWire(nil, p.Value)); !ok || back != p.Value {
					t.Errorf("%s %s does not survive the wire", p.Type, p.Type.Text(p.Value))
				}
			}
		}
	})
}

func (fakeSession) Load(context.Context, Bulk, *Response) error {
	return sqltype.Unsupported("bulk loads")
}
