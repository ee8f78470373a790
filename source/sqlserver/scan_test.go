package sqlserver

import (
	"errors"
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
	t.Run("a reply that is not understood holds the table and names the way out", func(t *testing.T) {
		err := scan(t, DirectDecoder, "SELECT 1; SELECT 2", nil)
		if !errors.Is(err, source.ErrUnreadable) || !strings.Contains(err.Error(), "--source-decoder driver") {
			t.Errorf("got %v", err)
		}
	})
}
