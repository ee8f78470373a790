package mssqlclient

import (
	"io"
	"os"
	"reflect"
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
