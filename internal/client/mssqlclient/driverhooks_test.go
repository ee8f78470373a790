package mssqlclient

import (
	"database/sql/driver"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	mssql "github.com/microsoft/go-mssqldb"
)

func TestADriverThatIsBuiltOtherwiseKeepsItsRows(t *testing.T) {
	type (
		buffer[T any]     struct{ transport T }
		session[B, E any] struct {
			buf             *B
			alwaysEncrypted E
		}
		conn[S any] struct{ sess *S }
		usual       = buffer[io.ReadWriteCloser]
	)
	if transportOf(reflect.ValueOf(&conn[session[usual, bool]]{&session[usual, bool]{buf: &usual{transport: os.Stdin}}})) == nil {
		t.Error("the expected fields were not found")
	}
	for name, other := range map[string]reflect.Value{
		"no fields":         reflect.ValueOf(&struct{}{}),
		"no session":        reflect.ValueOf(&mssql.Conn{}),
		"no buffer":         reflect.ValueOf(&conn[session[usual, bool]]{&session[usual, bool]{}}),
		"another transport": reflect.ValueOf(&conn[session[buffer[io.Reader], bool]]{&session[buffer[io.Reader], bool]{buf: &buffer[io.Reader]{}}}),
		"another flag":      reflect.ValueOf(&conn[session[usual, int]]{&session[usual, int]{buf: &usual{}}}),
		"column encryption": reflect.ValueOf(&conn[session[usual, bool]]{&session[usual, bool]{buf: &usual{}, alwaysEncrypted: true}}),
	} {
		if transportOf(other) != nil {
			t.Errorf("%s: a transport was taken", name)
		}
	}
}

func TestASmallSessionHasSmallBuffersAndStillTakesLongStatementsAndAnswers(t *testing.T) {
	r := newRig(t)
	settings := settingsOf("Server=" + strings.Replace(r.Addr(), ":", ",", 1) + ";Database=shop;User Id=ann;Password=" + secret)
	settings.Small, settings.Encrypt = true, "unverified"
	c, err := New(settings)
	r.must(err)
	session, err := c.Connect(t.Context(), r.dialer, 0)
	r.must(err)
	if reads := fieldAt[[]byte](reflect.ValueOf(session), "sess", "buf", "rbuf"); cap(*reads) != serversDefaultPacket {
		t.Errorf("the buffer has %d bytes", cap(*reads))
	}
	long, row := strings.Repeat("0123456789", 3000), make([]driver.Value, 1)
	statement, err := session.Prepare("SELECT N'" + long + "'")
	r.must(err)
	rows, err := statement.(*mssql.Stmt).QueryContext(t.Context(), nil)
	r.must(err)
	r.must(errors.Join(rows.Next(row), rows.Close(), session.Close()))
	if row[0] != long {
		t.Errorf("got %.50v", row[0])
	}
}
