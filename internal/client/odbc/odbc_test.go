//go:build !noodbc

package odbc

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestMain(m *testing.M) {
	// In this zone 2024-03-10 has no 02:30.
	if err := os.Setenv("TZ", "America/New_York"); err != nil {
		panic(err)
	}
	os.Exit(harness.MainWithoutLeaks(m))
}

var postgres = Vendor{Host: "Server", Port: "Port", Database: "Database", Install: "install odbc-postgresql"}

func address(t testing.TB) string { return harness.ThroughODBC(t, "odbc", harness.Postgres(t)) }

func open(t testing.TB, address, password string, timeout time.Duration) *sql.DB {
	t.Helper()
	cfg, err := ParseURL(address, password, postgres)
	must(t, err)
	cfg.Timeout = timeout
	db, err := Open(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t testing.TB, db *sql.DB, statement string, args ...any) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement, args...)
	must(t, err)
}

func value[T any](t testing.TB, db *sql.DB, query string, args ...any) (got T) {
	t.Helper()
	must(t, db.QueryRowContext(t.Context(), query, args...).Scan(&got))
	return got
}

func failure(t *testing.T, err error) *Error {
	t.Helper()
	var failed *Error
	if !errors.As(err, &failed) {
		t.Fatalf("got %v, want an ODBC error", err)
	}
	return failed
}

func TestValuesAreExactWhetherBoundOrReadOneByOne(t *testing.T) {
	db := open(t, address(t)+"&BoolsAsChar=0", "", 0)
	for expression, want := range map[string]any{
		`1234567890123456789012345.123456::numeric(31,6)`: []byte("1234567890123456789012345.123456"),
		`(-0.99)::numeric(2,2)`:                           []byte("-0.99"),
		`'2024-03-10 02:30:00.000001'::timestamp`:         []byte("2024-03-10 02:30:00.000001"),
		`'23:59:59.999999'::time`:                         []byte("23:59:59.999999"),
		`'0001-01-01'::date`:                              []byte("0001-01-01"),
		`'éééé'::varchar(4)`:                              []byte("éééé"),
		`'😀😀😀😀'::varchar(4)`:                              []byte("😀😀😀😀"),
		`E'a\r\nb\n'::varchar(9)`:                         []byte("a\r\nb\n"),
		`''::varchar(4)`:                                  []byte{},
		`''::bytea`:                                       []byte{},
		`'\x00002000ff00'::bytea`:                         []byte{0, 0, 0x20, 0, 0xff, 0},
		`NULL::varchar(4)`:                                nil,
		`NULL::bigint`:                                    nil,
		`'-9223372036854775808'::bigint`:                  int64(math.MinInt64),
		`1.7976931348623157e308::float8`:                  math.MaxFloat64,
		`true`:                                            true,
		`'<a/>'::xml`:                                     []byte("<a/>"),
	} {
		// A column without a width keeps the others from being bound.
		for _, beside := range []string{"1", "'x'::text"} {
			var got, other any
			must(t, db.QueryRowContext(t.Context(), "SELECT "+expression+", "+beside).Scan(&got, &other))
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s beside %s is %#v (%[3]s), want %#v", expression, beside, got, want)
			}
		}
	}
}

func TestLongValuesArriveWholeAsParametersAndResults(t *testing.T) {
	db := open(t, address(t), "", 0)
	for _, length := range []int{0, 1, pieceBytes/2 - 2, pieceBytes/2 - 1, pieceBytes / 2, pieceBytes - 1, pieceBytes, pieceBytes + 1, 3 * batchBytes} {
		text := strings.Repeat("x", length) + "😀é"
		if got := value[string](t, db, `SELECT CAST(? AS text)`, text); got != text {
			t.Errorf("a text of %d bytes came back changed, with %d", len(text), len(got))
		}
		data := bytes.Repeat([]byte{0, 0xff, 0x20}, length)[:length]
		if got := value[[]byte](t, db, `SELECT CAST(? AS bytea)`, data); !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back changed, as %d", len(data), len(got))
		}
	}
}

func TestManyRowsKeepTheirOrderAndTheirNulls(t *testing.T) {
	db := open(t, address(t), "", 0)
	for _, textType := range []string{"varchar(9)", "text"} {
		rows, err := db.QueryContext(t.Context(), `SELECT n, CASE WHEN n % 3 > 0 THEN n END::`+textType+` FROM generate_series(1, ?) n`, 3*batchRows+1)
		must(t, err)
		count := 0
		for rows.Next() {
			var n int
			var text sql.NullString
			must(t, rows.Scan(&n, &text))
			if count++; n != count || text.Valid != (n%3 > 0) || text.Valid && text.String != fmt.Sprint(n) {
				t.Fatalf("row %d is %d, %v", count, n, text)
			}
		}
		must(t, rows.Err())
		if count != 3*batchRows+1 {
			t.Errorf("got %d rows of %s", count, textType)
		}
	}
}

func TestAValueWiderThanDeclaredIsNeverCut(t *testing.T) {
	// The driver declares a varchar without a length to have this one.
	db := open(t, address(t)+"&MaxVarcharSize=4", "", 0)
	const query = `SELECT repeat('é', 100)::varchar`
	if err := db.QueryRowContext(t.Context(), query).Scan(new(string)); failure(t, err).State != StateOverflow {
		t.Fatalf("got %v, want an overflow", err)
	}
	if got := value[string](t, db, query); got != strings.Repeat("é", 100) {
		t.Errorf("the second try gives %q", got)
	}
}

func TestIsolationIsSetWhateverTheDefault(t *testing.T) {
	at := address(t)
	admin := open(t, at, "", 0)
	exec(t, admin, `ALTER DATABASE `+value[string](t, admin, `SELECT current_database()`)+` SET default_transaction_isolation = 'read uncommitted'`)
	db := open(t, at, "", 0)
	db.SetMaxOpenConns(1)
	exec(t, db, `CREATE TABLE t (n int)`)
	tx, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})
	must(t, err)
	var level string
	must(t, tx.QueryRowContext(t.Context(), `SHOW transaction_isolation`).Scan(&level))
	result, err := tx.ExecContext(t.Context(), `INSERT INTO t VALUES (?), (?)`, 1, nil)
	must(t, err)
	inserted, _ := result.RowsAffected()
	must(t, tx.Rollback())
	got := fmt.Sprint(level, " ", inserted, " ", value[int](t, db, `SELECT count(*) FROM t`), " ", value[string](t, db, `SHOW transaction_isolation`))
	if want := "serializable 2 0 read committed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	exec(t, db, `DELETE FROM t WHERE n = 9`)
}

func TestErrorsHaveTheirStateAndNoRowsValue(t *testing.T) {
	db := open(t, address(t), "", 0)
	_, err := db.ExecContext(t.Context(), `SELECT * FROM "absent é"`)
	if failed := failure(t, err); failed.State != "42P01" || failed.Native == 0 || failed.Broken || !strings.Contains(failed.Message, "absent é") {
		t.Errorf("got %+v", *failed)
	}
	_, err = db.ExecContext(t.Context(), `SELECT CAST(? AS int)`, "private")
	if failure(t, err).State != "22P02" || strings.Contains(err.Error(), "private") {
		t.Errorf("got %v", err)
	}
	_, err = db.ExecContext(t.Context(), `SELECT pg_terminate_backend(pg_backend_pid())`)
	if !failure(t, err).Broken {
		t.Errorf("%v does not count as a lost connection", err)
	}
	exec(t, db, `SELECT 1`)
}

func TestCancellingEndsTheStatementOnTheServer(t *testing.T) {
	db := open(t, address(t), "", 0)
	awaitSleepers := func(want int) {
		for value[int](t, db, `SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()`) != want {
			time.Sleep(10 * time.Millisecond)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- db.QueryRowContext(ctx, `SELECT pg_sleep(3600)`).Scan(new(any)) }()
	awaitSleepers(1)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	awaitSleepers(0)
}

func TestACallOnADeadLinkEnds(t *testing.T) {
	at, err := url.Parse(address(t))
	must(t, err)
	proxy := harness.NewProxy(t, at.Host)
	at.Host = proxy.URL
	patient, hasty := open(t, at.String(), "", 0), open(t, at.String(), "", 500*time.Millisecond)
	awaitAnswer := func(db *sql.DB) {
		for db.QueryRowContext(t.Context(), `SELECT 1`).Scan(new(int)) != nil {
			time.Sleep(10 * time.Millisecond)
		}
	}
	awaitAnswer(patient)
	awaitAnswer(hasty)
	proxy.BlackHole()
	for _, step := range []string{"a statement", "connecting"} {
		if _, err := hasty.ExecContext(t.Context(), `SELECT 1`); failure(t, err).State != stateTimeout {
			t.Errorf("%s ends with %v", step, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := patient.ExecContext(ctx, `SELECT 1`); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s ends with %v", step, err)
		}
		cancel()
	}
	proxy.Heal()
	awaitAnswer(patient)
	awaitAnswer(hasty)
}

func TestAPasswordOfAnyCharactersStaysTextAndOutOfErrors(t *testing.T) {
	at, err := url.Parse(address(t))
	must(t, err)
	admin, user := open(t, at.String(), "", 0), "u"+at.Path[1:]
	at.User = url.User(user)
	exec(t, admin, `CREATE USER `+user)
	for _, password := range []string{`x;Database=postgres`, `{brace}};}`, `}`, `100%41+b`, ` pad `, `q'"\=é😀`} {
		exec(t, admin, `ALTER USER `+user+` PASSWORD '`+strings.ReplaceAll(password, "'", "''")+`'`)
		if got := value[string](t, open(t, at.String(), password, 0), `SELECT current_database()`); got != at.Path[1:] {
			t.Errorf("with %q the database is %q", password, got)
		}
	}
	// The server's message names the user.
	if err := open(t, at.String(), user, 0).PingContext(t.Context()); err == nil || strings.Contains(err.Error(), user) {
		t.Errorf("a wrong password gives %v", err)
	}
}

func TestWhatIsMissingIsNamedWithItsRemedy(t *testing.T) {
	address(t)
	for at, want := range map[string]string{
		"odbc:///shop?driver=Absent":             `driver "Absent"`,
		"odbc:///shop?driver=/absent/libdb2o.so": `driver "/absent/libdb2o.so"`,
		"odbc:///?dsn=absent":                    `data source "absent"`,
	} {
		if err := open(t, at, "", 0).PingContext(t.Context()); failure(t, err).State != "IM003" ||
			!strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), postgres.Install) {
			t.Errorf("%s gives %v", at, err)
		}
	}
	if _, err := loadFirst([]string{"libabsent.so"}); err == nil || !strings.Contains(err.Error(), "driver manager") {
		t.Errorf("without a manager: %v", err)
	}
}

func BenchmarkScan(b *testing.B) {
	db := open(b, address(b), "", 0)
	const count = 20_000
	for name, textType := range map[string]string{"bound": "varchar(40)", "one by one": "text"} {
		b.Run(name, func(b *testing.B) {
			var n, amount, note sql.RawBytes
			for b.Loop() {
				rows, err := db.QueryContext(b.Context(), `SELECT n, n::numeric(12,2), ('note ' || n)::`+textType+` FROM generate_series(1, ?) n`, count)
				must(b, err)
				for rows.Next() {
					must(b, rows.Scan(&n, &amount, &note))
				}
				must(b, rows.Err())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count*3), "ns/value")
		})
	}
}
