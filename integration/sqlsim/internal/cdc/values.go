package cdc

import (
	"fmt"
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

const lsnSize = len(store.LSN{})

func lsnType() sqltype.Type      { return sqltype.Sized(sqltype.Binary, lsnSize) }
func intType() sqltype.Type      { return sqltype.Of(sqltype.Int) }
func bigintType() sqltype.Type   { return sqltype.Of(sqltype.BigInt) }
func bitType() sqltype.Type      { return sqltype.Of(sqltype.Bit) }
func datetimeType() sqltype.Type { return sqltype.Of(sqltype.DateTime) }

func nvarchar(length int) sqltype.Type { return sqltype.Sized(sqltype.NVarChar, length) }

func lsnValue(p store.LogPosition) sqltype.Value {
	lsn := p.LSN()
	return sqltype.NewBytes(lsn[:])
}

func zeroLSN() sqltype.Value { return sqltype.NewBytes(make([]byte, lsnSize)) }

// compareLSN orders NULL first.
func compareLSN(a, b sqltype.Value) int { return strings.Compare(a.Raw(), b.Raw()) }

// lsnText formats an LSN as the management views do, with a NUL at the end.
func lsnText(lsn store.LSN) sqltype.Value {
	return sqltype.NewString(fmt.Sprintf("%X:%X:%X\x00", lsn[:4], lsn[4:8], lsn[8:]))
}

// datetime gives NULL for a time outside the type's range, such as the zero time.
func datetime(at time.Time) sqltype.Value {
	v, err := datetimeType().NewTime(at)
	if err != nil {
		return sqltype.Null()
	}
	return v
}

func integer[T int | int32 | int64](n T) sqltype.Value { return sqltype.NewInt(int64(n)) }

// optionalText gives NULL for an empty string.
func optionalText(s string) sqltype.Value {
	if s == "" {
		return sqltype.Null()
	}
	return sqltype.NewString(s)
}

// textOf reads an nvarchar value; NULL gives "".
func textOf(v sqltype.Value) string { return nvarchar(sqltype.Max).Text(v) }

func textArg(call *engine.Call, name string) string { return textOf(call.Arg(name)) }

func required(name string, t sqltype.Type) engine.Param {
	return engine.Param{Name: name, Type: t, Required: true}
}

func optional(name string, t sqltype.Type) engine.Param { return engine.Param{Name: name, Type: t} }

func resultColumn(name string, t sqltype.Type) engine.Column {
	return engine.Column{Name: name, Type: t, Nullable: true}
}
