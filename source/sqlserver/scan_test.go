package sqlserver

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
	"github.com/ctcast/ctcast/source"
)

func TestScanOverTLS(t *testing.T) {
	server, err := sqlsim.Start(sqlsim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	address, _, _ := strings.Cut(server.URL(""), "?")
	// scan stops at the first row, and then uses the session again.
	scan := func(t *testing.T, decoder Decoder, sql string, stop error) error {
		s, err := New(Config{URL: address + "?database=master&encrypt=true&TrustServerCertificate=true"})
		if err != nil {
			t.Fatal(err)
		}
		defer s.pool.dropIdle()
		return s.pool.do(t.Context(), func(c *conn) error {
			if err := c.scan(decoder, sql, nil, func(cells) error { return stop }); err != nil {
				return forTable(err, "t")
			}
			if direct := c.direct != nil; direct != (decoder == DirectDecoder) {
				t.Errorf("decoder %d decoded directly: %v", decoder, direct)
			}
			row, err := c.queryRow("SELECT 7")
			if row == nil || row.int(0) != 7 {
				t.Errorf("the next statement gave %v", row)
			}
			return err
		})
	}

	t.Run("either decoder can cancel a statement and go on", func(t *testing.T) {
		long := "SELECT 0x01" + strings.Repeat(" UNION ALL SELECT CAST(REPLICATE('x', 8000) AS varbinary(8000))", 50)
		for _, decoder := range []Decoder{DirectDecoder, DriverDecoder} {
			if err := scan(t, decoder, long, errEnough); err != nil {
				t.Errorf("decoder %d: %v", decoder, err)
			}
		}
	})
}

func TestAReplyThatIsNotUnderstoodIsLeftToTheDriverWithOneWarning(t *testing.T) {
	server, err := sqlsim.Start(sqlsim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	var log strings.Builder
	s, err := New(Config{URL: server.URL("master"), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer s.pool.dropIdle()
	read := func(sql string) (rows []int64) {
		err := s.pool.do(t.Context(), func(c *conn) error {
			rows = nil
			return forTable(c.scan(DirectDecoder, sql, nil, func(row cells) error {
				rows = append(rows, row[0].Int)
				return nil
			}), "t")
		})
		if err != nil {
			t.Fatal(err)
		}
		return rows
	}

	const understood = "SELECT 1 UNION ALL SELECT 2"
	for missing := proofRows - 2; missing >= -2; missing -= 2 {
		read(understood)
		if got := s.pool.proofs.missing(understood); got != max(missing, 0) || log.Len() > 0 {
			t.Fatalf("%d rows are yet to be compared, want %d\n%s", got, missing, &log)
		}
	}
	const twoResults = understood + "; SELECT 3" // the direct decoder knows of only one
	var passedOn bool
	err = s.pool.doPatiently(t.Context(), func(c *conn) error {
		return c.scanProven(DirectDecoder, twoResults, nil, func(cells) error { passedOn = true; return nil })
	})
	if !errors.Is(err, source.ErrBusy) || passedOn {
		t.Errorf("a scan that is used as it goes gave %v, after rows: %v", err, passedOn)
	}
	s.pool.proofs.failed.Store(false)
	log.Reset()
	for range 2 {
		if rows := read(twoResults); !slices.Equal(rows, []int64{1, 2}) {
			t.Errorf("got %v", rows)
		}
	}
	if strings.Count(log.String(), "falling back") != 1 {
		t.Errorf("want one warning:\n%s", &log)
	}
}
