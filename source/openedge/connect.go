package openedge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

var vendor = odbc.Vendor{
	Example: "openedge://user@host:port/database",
	Driver:  "Progress OpenEdge Wire Protocol",
	Host:    "HostName", Port: "PortNumber", Database: "Database",
	Install: "install Progress's 64-bit ODBC driver, which comes with OpenEdge SQL Client Access",
}

// exactValues override the settings of the broker and of a data source, which could
// otherwise cut long text without an error, or drop the zone of a time. The first
// is case-sensitive.
var exactValues = []odbc.Attribute{{Key: "truncateTooLarge", Value: "off"}, {Key: "EnableTimestampWithTimezone", Value: "1"}}

// connectionOf turns the settings into the driver's.
func connectionOf(cfg Config) (odbc.Config, error) {
	connection, err := odbc.ParseURL(cfg.URL, cfg.Password, vendor)
	if err != nil {
		return connection, err
	}
	find := func(keyword string) int {
		return slices.IndexFunc(connection.Attributes, func(a odbc.Attribute) bool { return strings.EqualFold(a.Key, keyword) })
	}
	if find("DSN") < 0 && (find(vendor.Host) < 0 || find(vendor.Port) < 0) {
		return connection, fmt.Errorf("the source's URL needs the host and port of the SQL broker, which has no default port, or ?dsn=; it should look like %s", vendor.Example)
	}
	for _, needed := range exactValues {
		switch i := find(needed.Key); {
		case i < 0:
			connection.Attributes = append(connection.Attributes, needed)
		case strings.EqualFold(connection.Attributes[i].Value, needed.Value):
			connection.Attributes[i] = needed
		default:
			return connection, fmt.Errorf("the source's URL sets %s, which must be %s for values to be exact; leave it out", needed.Key, needed.Value)
		}
	}
	connection.Timeout = cfg.Timeout
	return connection, nil
}

// checkEncoding fails if text that is not ASCII is altered in a statement, a parameter
// or a result, as when the driver takes UTF-8 for the UTF-16 of wide calls.
func (s *Source) checkEncoding(ctx context.Context) error {
	// Each of OpenEdge's code pages has at least one of these characters.
	for _, character := range []string{"°", "§", "ก"} {
		// The length shows a wrong conversion that the conversion back would undo.
		statement := fmt.Sprintf(`SELECT '%[1]s', LENGTH('%[1]s') FROM SYSPROGRESS.SYSCALCTABLE WHERE '%[1]s' = ?`, character)
		echo, err := s.db.QueryRow(ctx, statement, s.db.Params(character))
		if sqlreader.Temporary(err) {
			return err
		}
		// The server may refuse a character that its code page lacks.
		unaltered := echo != nil && echo[0].Text() == character && echo[1].Int() == 1
		if err == nil && unaltered {
			return nil
		}
	}
	return errors.New("text that is not ASCII does not come back from OpenEdge as it was sent; " +
		"make the driver use UTF-16 in wide calls, and check the database's code page")
}
